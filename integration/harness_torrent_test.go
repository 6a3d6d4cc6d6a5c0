package integration

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/anacrolix/torrent/bencode"
	"github.com/anacrolix/torrent/metainfo"

	"github.com/twinkad/twinkad/kbucket"
)

const payloadName = "payload"

// A torrent is one file of several pieces, ready to be seeded.
type torrent struct {
	infohash kbucket.ID
	file     string // the .torrent, which names no tracker and no node
	folder   string // holds the payload
	payload  []byte
}

func newTorrent(t testing.TB) torrent {
	t.Helper()
	tor := torrent{file: filepath.Join(t.TempDir(), "test.torrent"), folder: t.TempDir(), payload: make([]byte, 300_000)}
	_, err := rand.NewChaCha8([32]byte{}).Read(tor.payload)
	check(t, err)
	path := filepath.Join(tor.folder, payloadName)
	check(t, os.WriteFile(path, tor.payload, 0o600))

	info := metainfo.Info{PieceLength: 64 << 10}
	check(t, info.BuildFromFilePath(path))
	meta := metainfo.MetaInfo{InfoBytes: bencode.MustMarshal(info)}
	tor.infohash = kbucket.ID(meta.HashInfoBytes())
	check(t, os.WriteFile(tor.file, bencode.MustMarshal(meta), 0o600))
	return tor
}

// checkCopy fails the test unless folder holds the payload.
func (tor torrent) checkCopy(t testing.TB, folder string) {
	t.Helper()
	got, err := os.ReadFile(filepath.Join(folder, payloadName))
	check(t, err)
	if !bytes.Equal(got, tor.payload) {
		t.Errorf("the copy, of %d bytes, differs from the original of %d", len(got), len(tor.payload))
	}
}

func magnet(infohash kbucket.ID) string { return "magnet:?xt=urn:btih:" + infohash.String() }
