package target

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/anacrolix/torrent/bencode"

	"github.com/twinkad/twinkad/kbucket"
)

const (
	// maxTorrentSize holds the hashes of three million pieces.
	maxTorrentSize = 64 << 20
	// maxTorrentDepth leaves room for a v2 file tree, which nests once for
	// each folder of a path.
	maxTorrentDepth = 1000
)

// A dictionary keeps its values as they lie in the file. An infohash is the
// hash of those very bytes, and an oddity in a field of no use to us, which
// would fail metainfo.Load, does no harm.
type dictionary map[string]bencode.Bytes

func readTorrent(path string) (Target, error) {
	file, err := os.Open(path)
	if err != nil {
		return Target{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxTorrentSize+1))
	if err != nil {
		return Target{}, err
	}
	if len(data) > maxTorrentSize {
		return Target{}, fmt.Errorf("larger than %d MiB, the limit for a torrent file", maxTorrentSize>>20)
	}
	return parseTorrent(data)
}

func parseTorrent(data []byte) (Target, error) {
	file, ok := parseDictionary(data, "info")
	if !ok {
		return Target{}, fmt.Errorf("not a torrent file, or a damaged one, or nested over %d deep (a list of targets is read from standard input, with -)", maxTorrentDepth)
	}
	info, ok := parseDictionary(file["info"], "private", "meta version", "pieces", "root hash")
	if !ok {
		return Target{}, errors.New("the torrent file has no info dictionary")
	}

	// Whatever does not plainly say "public" is private: a leak cannot be undone.
	private := string(info["private"])
	t := Target{Private: private != "" && private != "i0e" && private != "1:0"}
	if info["pieces"] != nil || info["root hash"] != nil {
		t.InfoHashes = append(t.InfoHashes, sha1.Sum(file["info"]))
	}
	if string(info["meta version"]) == "i2e" {
		sum := sha256.Sum256(file["info"])
		t.InfoHashes = append(t.InfoHashes, kbucket.ID(sum[:]))
	}
	if len(t.InfoHashes) == 0 {
		return Target{}, errors.New(`the torrent file is neither v1 nor v2: it has no "pieces" and no "meta version" of 2`)
	}
	return t, nil
}

// parseDictionary keeps only the wanted keys, so that a file of millions costs
// no memory, and the first of any that repeats. It ignores what follows the
// dictionary, such as the newline that some web servers add.
func parseDictionary(data []byte, wanted ...string) (dictionary, bool) {
	entries, ok := bytes.CutPrefix(data, []byte("d"))
	if !ok {
		return nil, false
	}
	decoder := bencode.NewDecoder(bytes.NewReader(entries))
	decoder.MaxStrLen = int64(len(entries))
	decoder.MaxDepth = maxTorrentDepth
	d := dictionary{}
	for !bytes.HasPrefix(entries[decoder.Offset:], []byte("e")) {
		var key, value bencode.Bytes
		if decoder.Decode(&key) != nil || decoder.Decode(&value) != nil {
			return nil, false
		}
		_, name, _ := strings.Cut(string(key), ":")
		if slices.Contains(wanted, name) && d[name] == nil {
			d[name] = value
		}
	}
	return d, true
}
