package target

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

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
	file, err := parseDictionary(data)
	if err != nil {
		return Target{}, errors.New("not a torrent file, or a damaged one (a list of targets is read from standard input, with -)")
	}
	info, err := parseDictionary(file["info"])
	if err != nil {
		return Target{}, errors.New("the torrent file has no info dictionary")
	}

	// Whatever does not plainly say "public" is private: a leak cannot be undone.
	private := string(info["private"])
	t := Target{Private: private != "" && private != "i0e" && private != "1:0"}
	v2 := string(info["meta version"]) == "i2e"
	if info["pieces"] != nil || info["root hash"] != nil {
		t.InfoHashes = append(t.InfoHashes, sha1.Sum(file["info"]))
	}
	if v2 {
		sum := sha256.Sum256(file["info"])
		t.InfoHashes = append(t.InfoHashes, kbucket.ID(sum[:]))
	}
	if len(t.InfoHashes) == 0 {
		return Target{}, errors.New(`the torrent file is neither v1 nor v2: it has no "pieces" and no "meta version" of 2`)
	}
	return t, nil
}

// parseDictionary ignores what follows the dictionary, such as the newline
// that some web servers add.
func parseDictionary(data []byte) (dictionary, error) {
	decoder := bencode.NewDecoder(bytes.NewReader(data))
	decoder.MaxStrLen = int64(len(data))
	decoder.MaxDepth = maxTorrentDepth
	var d dictionary
	err := decoder.Decode(&d)
	return d, err
}
