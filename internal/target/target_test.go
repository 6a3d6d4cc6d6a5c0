package target

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf16"
)

const (
	v1       = "c9e15763f722f23e98a29decdfae341b98d53056"
	v1Base32 = "ZHQVOY7XELZD5GFCTXWN7LRUDOMNKMCW"
	v2Cut    = "0123456789abcdef0123456789abcdef01234567"
	v2       = v2Cut + "89abcdef0123456789abcdef"
	hybrid   = v1 + " " + v2Cut

	// Its keys are out of order, so encoding it anew would change its hash.
	infoV1     = "d4:name1:a6:lengthi1e12:piece lengthi16384e6:pieces20:aaaaaaaaaaaaaaaaaaaae"
	infoV2     = "d9:file treed1:ad0:d6:lengthi0eeee12:meta versioni2e4:name1:ae"
	infoHybrid = "d9:file treed1:ad0:d6:lengthi0eeee12:meta versioni2e4:name1:a6:pieces0:e"
)

func hashes(t Target) string { return strings.Trim(fmt.Sprint(t.InfoHashes), "[]") }

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func goodTargets() map[string]string {
	const btih, btmh = "xt=urn:btih:" + v1, "xt=urn:btmh:1220" + v2
	return map[string]string{
		v1:                                     v1,
		strings.ToUpper(v1):                    v1,
		v1Base32:                               v1,
		strings.ToLower(v1Base32):              v1,
		v2:                                     v2Cut,
		" \t" + v1 + "\u00a0\u200b\r":          v1,
		`"` + v1 + `",`:                        v1,
		"' " + v1 + " '":                       v1,
		"“" + v1 + "”":                         v1,
		"urn:btih:" + v1:                       v1,
		"magnet:?" + btih:                      v1,
		"<magnet:?" + btih + ">":               v1,
		"magnet://?" + btih + "#top":           v1,
		strings.ToUpper("magnet:?" + btih):     v1,
		"magnet:?xt=urn%3Abtih%3A" + v1Base32:  v1,
		"magnet:?xt.1=urn:btih:" + v1:          v1,
		"magnet:?xt=urn:ed2k:00&" + btih:       v1,
		"magnet:?" + btih + "&" + btih:         v1,
		"magnet:?dn=100% #1; a b&" + btih:      v1,
		"magnet:?" + btmh:                      v2Cut,
		"magnet:?" + btih + "&dn=#1&" + btmh:   hybrid,
		"magnet:?" + btmh + "&amp;" + btih:     hybrid,
		"magnet:?" + btih + "&tr=udp://x:1/a&": v1,
	}
}

func TestEveryFormOfATarget(t *testing.T) {
	for text, want := range goodTargets() {
		if got, err := Parse(text); err != nil || hashes(got) != want || got.Private {
			t.Errorf("Parse(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	huge := writeFile(t, "huge", "")
	if err := os.Truncate(huge, maxTorrentSize+1); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{"", "not an infohash"},
		{v1[1:], "this has 39"},
		{v1 + "0", "this has 41"},
		{v1 + " " + v1, "not an infohash"},
		{v1Base32[:24] + "AA======", "not an infohash"},
		{"\x1b[2J\x00", `"\x1b[2J\x00": not an infohash`},
		{strings.Repeat("z", 10_000), "not an infohash"},
		{"gone.torrent", "no such file"},
		{"https://example.org/a.torrent", "download"},
		{"magnet:?dn=a", "no xt"},
		{"magnet:?xt=urn:btih:" + v1[1:], "not an infohash in hex or base32"},
		{"magnet:?xt=urn:btmh:1114" + v1, "1220"},
		{"magnet:?xt=urn:btih:" + v1 + "&xt=urn:btih:" + v2Cut, "more than one"},
		{huge, "64 MiB"},
		{writeFile(t, "list", v1+"\n"), "standard input"},
		{writeFile(t, "cut", "d4:info"+infoV1[:40]), "damaged"},
		{writeFile(t, "deep", "d4:info"+strings.Repeat("l", 1<<20)), "nested over 1000 deep"},
		{writeFile(t, "bare", "de"), "no info"},
		{writeFile(t, "later", "d4:infod12:meta versioni3eee"), "neither v1 nor v2"},
	} {
		if _, err := Parse(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) || len(err.Error()) > 300 {
			t.Errorf("Parse(%.50q): %v; want a short error with %q", c[0], err, c[1])
		}
	}
}

func TestTorrentsAreHashedAsTheyLie(t *testing.T) {
	sumV1 := func(info string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(info))) }
	sumV2 := func(info string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(info)))[:40] }
	for info, want := range map[string]string{
		infoV1:     sumV1(infoV1),
		infoV2:     sumV2(infoV2),
		infoHybrid: sumV1(infoHybrid) + " " + sumV2(infoHybrid),
	} {
		// An ill-typed comment, an unsorted extension and a final newline.
		path := writeFile(t, "a.torrent", "d7:commenti1e1:xd1:bi1e1:ai1ee4:info"+info+"e\n")
		if got, err := Parse(path); err != nil || hashes(got) != want {
			t.Errorf("info %s: %v, %v; want %s", info, got, err, want)
		}
	}
}

func TestPrivateFlag(t *testing.T) {
	for entry, want := range map[string]bool{
		"": false, "7:privatei0e": false, "7:privatei1e": true, "7:privatei2e": true, "7:private1:1": true,
	} {
		got, err := parseTorrent([]byte("d4:infod6:pieces0:" + entry + "ee"))
		if err != nil || got.Private != want {
			t.Errorf("with %q: private is %v, %v", entry, got.Private, err)
		}
	}
}

func summarise(r io.Reader) (lines []string) {
	for line := range List(r) {
		if line.Err != nil {
			lines = append(lines, fmt.Sprint(line.Number, " bad"))
		} else {
			lines = append(lines, fmt.Sprint(line.Number, " ", hashes(line.Target)))
		}
	}
	return lines
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	clean := strings.Join([]string{
		v1, "", "  # a comment", "oops", strings.Repeat("a", maxLineLength+1), `"` + v2 + `" # why`,
		writeFile(t, "part #2.torrent", "d4:info"+infoV1+"e"),
	}, "\n")
	want := []string{"1 " + v1, "4 bad", "5 bad", "6 " + v2Cut, fmt.Sprintf("7 %x", sha1.Sum([]byte(infoV1)))}
	var little, big []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + clean)) {
		little = append(little, byte(unit), byte(unit>>8))
		big = append(big, byte(unit>>8), byte(unit))
	}
	for name, text := range map[string]string{
		"LF":       clean + "\n",
		"CRLF":     strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n\x1a",
		"CR":       strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":      "\ufeff" + clean,
		"joined":   strings.ReplaceAll(clean, "\n", "\n\ufeff"),
		"UTF-16LE": string(little),
		"UTF-16BE": string(big),
	} {
		if got := summarise(iotest.OneByteReader(strings.NewReader(text))); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestALineIsYieldedBeforeTheNextArrives(t *testing.T) {
	for _, ending := range []string{"\n", "\r", "\r\n"} {
		rest := strings.NewReader("more")
		for line := range List(io.MultiReader(strings.NewReader(v1+ending), rest)) {
			if hashes(line.Target) != v1 || rest.Len() != len("more") {
				t.Errorf("ending %q: got %v after reading ahead to %d bytes from the end", ending, line, rest.Len())
			}
			break
		}
	}
}

func TestALongLineIsRefusedBeforeItEnds(t *testing.T) {
	rest := strings.NewReader(strings.Repeat("a", 4*maxLineLength))
	for line := range List(rest) {
		if line.Err == nil || rest.Len() == 0 {
			t.Errorf("got %v with %d bytes left", line.Err, rest.Len())
		}
		return
	}
	t.Error("nothing was refused")
}

func TestAFailedReadIsNotTheEndOfTheList(t *testing.T) {
	got := summarise(io.MultiReader(strings.NewReader(v1+"\n"+v2Cut), iotest.ErrReader(io.ErrClosedPipe)))
	if want := []string{"1 " + v1, "2 bad"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// checkTarget holds for whatever is accepted: a link, or one or two swarms, each
// of which reads back as itself.
func checkTarget(t *testing.T, got Target) {
	t.Helper()
	if n := len(got.InfoHashes); n < 1 && got.Link == nil || n > 2 {
		t.Fatalf("%d infohashes", n)
	}
	for _, id := range got.InfoHashes {
		if again, err := Parse(id.String()); err != nil || hashes(again) != id.String() {
			t.Fatalf("%s reads back as %v, %v", id, again, err)
		}
	}
}

func FuzzList(f *testing.F) {
	for text := range goodTargets() {
		f.Add(text + " # note\r\n\x1b" + text)
	}
	f.Chdir(f.TempDir())
	f.Fuzz(func(t *testing.T, text string) {
		// Any line may name a file, so keep them all inside the empty folder.
		text = strings.NewReplacer("/", "%2f", `\`, "%5c").Replace(text)
		previous := 0
		for line := range List(strings.NewReader(text)) {
			if line.Number <= previous {
				t.Fatalf("line %d follows line %d", line.Number, previous)
			}
			previous = line.Number
			if line.Err == nil {
				checkTarget(t, line.Target)
			} else if strings.ContainsFunc(line.Err.Error(), unicode.IsControl) {
				t.Fatalf("a control character in %q", line.Err)
			}
		}
	})
}

func FuzzTorrent(f *testing.F) {
	for _, info := range []string{infoV1, infoV2, infoHybrid} {
		f.Add([]byte("d4:info" + info + "e"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := parseTorrent(data); err == nil {
			checkTarget(t, got)
		}
	})
}
