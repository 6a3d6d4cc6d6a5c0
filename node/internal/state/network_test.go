package state

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// parseNetwork reads a kind, then marks and allowed ranges.
func parseNetwork(text string) Network {
	words := strings.Fields(text)
	n := Network{Kind: Kind(words[0])}
	for _, word := range words[1:] {
		if prefix, err := netip.ParsePrefix(word); err == nil {
			n.Allow = append(n.Allow, prefix)
		} else {
			n.Marks = append(n.Marks, word)
		}
	}
	return n
}

// use runs a node on a network, read-only if that begins with "visit", and
// returns its folder.
func use(t *testing.T, root, network string) string {
	t.Helper()
	open := Serve
	network, visiting := strings.CutPrefix(network, "visit ")
	if visiting {
		open = Visit
	}
	f, err := open(root, parseNetwork(network))
	must(t, err)
	must(t, errors.Join(f.Claim(), f.Close()))
	return f.home.path
}

func TestWhichRunsMeanOneNetwork(t *testing.T) {
	for _, story := range []struct {
		runs string
		same bool // the first and the last
	}{
		{"public a b; public b a a", true},
		{"public a; public a b; public b", true},
		{"public a; public b", false},
		{"public a; private a", false},
		{"keyed a; keyed a b; keyed b a; keyed b", true},
		{"visit keyed a; visit keyed b a; visit keyed b", true},
		{"keyed a; keyed b", false},
		{"private; private a", true},
		{"private; private a; private", true},
		{"private; private a; private b", false},
		{"private; visit private a", false},
		{"private; visit private a; private a", true},
		{"private a; private", false},
		{"private a; visit private a b", true},
		{"private a; visit private a b; private b", false},
		{"private a; private a 10.0.0.0/8", true},
		{"private a 10.0.0.0/8; private b 10.0.0.0/8", false},
		{"private 10.1.0.0/16; private 10.2.0.0/16 10.1.0.0/16", true},
		{"private 10.1.0.0/16; private 10.2.0.0/16", false},
		{"private a; private a 198.51.100.0/24", false},
		{"private a 10.1.0.0/16; private a 10.2.0.0/16; private a 10.1.0.0/16", true},
	} {
		root := t.TempDir()
		var paths []string
		for run := range strings.SplitSeq(story.runs, "; ") {
			paths = append(paths, use(t, root, run))
		}
		if same := paths[0] == paths[len(paths)-1]; same != story.same {
			t.Errorf("%s: the same folder is %v", story.runs, same)
		}
	}
}

func TestLedgerIsFoundAgainAfterAWrongTurn(t *testing.T) {
	root := t.TempDir()
	f, err := Serve(root, parseNetwork("private a"))
	must(t, err)
	must(t, errors.Join(f.Ledger.Write([]Change{{Announcements, kbucket.ID{1}, []byte{1}}}, func() {}), f.Close()))
	use(t, root, "private b")
	for _, run := range []string{"private b a", "private b"} {
		if use(t, root, run) != f.home.path {
			t.Errorf("%s does not find the ledger", run)
		}
	}
	must(t, os.WriteFile(filepath.Join(f.home.path, descriptionName), []byte("{"), 0o600))
	if use(t, root, "private a") != f.home.path {
		t.Error("a damaged description loses the ledger")
	}
}

// serveAndKeep runs a serving node that keeps value under each key, and returns
// what it found at its start.
func serveAndKeep(t *testing.T, root, network, value string, keys ...byte) (found content, stranded string) {
	t.Helper()
	f, err := Serve(root, parseNetwork(network))
	must(t, err)
	found, err = read(f.Ledger)
	must(t, err)
	for _, key := range keys {
		must(t, f.Ledger.Write([]Change{{Announcements, kbucket.ID{key}, []byte(value)}}, func() {}))
	}
	must(t, f.Close())
	// Time passes, however coarse the file system's clock.
	homes, err := listHomes(root)
	must(t, err)
	for _, h := range homes {
		if h.hasLedger() {
			must(t, os.Chtimes(h.ledgerPath(), time.Time{}, h.kept.Add(-time.Hour)))
		}
	}
	return found, strings.Join(f.Stranded(), "; ")
}

func TestOneStartWithBothMarksReunitesTwoLedgers(t *testing.T) {
	for kind, wayBack := range map[string]string{"public": "bootstrap host a2", "private": "bootstrap host a2", "keyed": "key a2"} {
		for _, renamed := range []string{" b", " c", " d", " e"} { // whichever way the folders' names sort
			root := t.TempDir()
			serveAndKeep(t, root, kind+" a1 a2", "old", 1, 2)
			serveAndKeep(t, root, kind+renamed, "new", 2, 3)
			if found, stranded := serveAndKeep(t, root, kind+renamed, ""); len(found) != 2 || !strings.Contains(stranded, wayBack) {
				t.Errorf("%s, renamed: it has %v, and names %q", kind, found, stranded)
			}
			want := content{{1}: "old", {2}: "new", {3}: "new"}
			for _, marks := range []string{renamed + " a2", renamed, " a1"} {
				if found, stranded := serveAndKeep(t, root, kind+marks, ""); !maps.Equal(found, want) || stranded != "" {
					t.Errorf("%s: it has %v, and names %q", kind+marks, found, stranded)
				}
			}
		}
	}
}

func TestALedgerWhoseDescriptionIsLostComesBackAsTheWarningSays(t *testing.T) {
	root := t.TempDir()
	serveAndKeep(t, root, "private a", "old", 1)
	lost := filepath.Join(use(t, root, "private a"), descriptionName)
	must(t, os.WriteFile(lost, []byte("{"), 0o600))
	serveAndKeep(t, root, "private a b", "new", 2)
	sound := filepath.Join(use(t, root, "private a b"), descriptionName)
	ledger := filepath.Join(filepath.Dir(lost), ledgerName)
	if _, stranded := serveAndKeep(t, root, "private a b", ""); !strings.Contains(stranded, ledger) || !strings.Contains(stranded, "copy "+sound) {
		t.Errorf("it says %q", stranded)
	}
	text, err := os.ReadFile(sound)
	must(t, errors.Join(err, os.WriteFile(lost, text, 0o600)))
	if found, stranded := serveAndKeep(t, root, "private a b", ""); len(found) != 2 || stranded != "" {
		t.Errorf("it has %v, and says %q", found, stranded)
	}
}

func TestALedgerThatNoMarkLeadsToMustBeMoved(t *testing.T) {
	for _, runs := range [][2]string{{"private a", "keyed a"}, {"private a", "private"}, {"private a 10.1.0.0/16", "private a 10.2.0.0/16"}} {
		root := t.TempDir()
		serveAndKeep(t, root, runs[0], "old", 1)
		if _, stranded := serveAndKeep(t, root, runs[1], ""); !strings.Contains(stranded, "move the file to "+use(t, root, runs[1])) {
			t.Errorf("%q: it says %q", runs, stranded)
		}
	}
}

func TestOtherNetworksLedgersAreNeverTakenIn(t *testing.T) {
	for _, runs := range [][3]string{
		{"private a", "public a", "public a b"},
		{"keyed a", "private a", "private a"},
		{"private a", "private", "private a"},
		{"private 10.1.0.0/16", "private 10.2.0.0/16", "private"},
	} {
		root := t.TempDir()
		serveAndKeep(t, root, runs[0], "first", 1)
		serveAndKeep(t, root, runs[1], "second", 2)
		if found, _ := serveAndKeep(t, root, runs[2], ""); len(found) != 1 {
			t.Errorf("%q: the last has %v", runs, found)
		}
	}
}

func TestADamagedLedgerIsNotTakenInOrRemoved(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(use(t, root, "private a"), ledgerName)
	must(t, os.WriteFile(path, []byte("junk"), 0o600))
	must(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	serveAndKeep(t, root, "private b", "new", 1)
	_, err := Serve(root, parseNetwork("private a b"))
	if after, _ := os.ReadFile(path); !errors.Is(err, errDamaged) || string(after) != "junk" {
		t.Errorf("got %v, and left %q", err, after)
	}
}

func TestNewerDescriptionIsRefused(t *testing.T) {
	root := t.TempDir()
	path, newer := filepath.Join(use(t, root, "private a"), descriptionName), []byte(`{"version": 2, "marks": 7}`)
	must(t, os.WriteFile(path, newer, 0o600))
	_, err := Serve(root, parseNetwork("private a"))
	if after, _ := os.ReadFile(path); !errors.Is(err, errNewer) || !bytes.Equal(after, newer) {
		t.Errorf("got %v, and left %s", err, after)
	}
	use(t, root, "private b") // the refusal has let go of the lock
}

func TestVisitedNetworksAreBounded(t *testing.T) {
	root := t.TempDir()
	served := use(t, root, "private a")
	for i := range maxVisited + 5 {
		use(t, root, fmt.Sprint("visit private ", i))
	}
	homes, err := listHomes(root)
	if _, lost := os.Stat(served); err != nil || lost != nil || len(homes) != maxVisited+1 {
		t.Errorf("%d folders, %v, %v", len(homes), err, lost)
	}
}

func TestDescriptionOfVersion1(t *testing.T) {
	want := description{1, true, parseNetwork("private 10.1.0.1:6881 seed.example:6881 10.0.0.0/8")}
	if got, err := readDescription(fixtures); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzDescription(f *testing.F) {
	f.Add(fixture(f, descriptionName))
	f.Add([]byte(`{"version":1,"kind":"private","marks":null,"allow":[""]}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		d, err := parseDescription(bytes.NewReader(input))
		current := parseNetwork("private a 10.0.0.0/8")
		if h := (home{description: d}); h.claim(current, true) != unrelated && (err != nil || d.Kind != Private) {
			t.Fatalf("%+v is taken for %+v: %v", d, current, err)
		}
		if h := (home{description: description{Network: d.extended(current)}}); h.claim(current, true) == unrelated {
			t.Fatalf("%+v is not found again", h)
		}
	})
}
