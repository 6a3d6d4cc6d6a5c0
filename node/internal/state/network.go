package state

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/twinkad/twinkad/kbucket"
)

// A Kind is one of the three kinds of network, which never share anything.
type Kind string

// The kinds of network.
const (
	Public  Kind = "public"
	Private Kind = "private"
	Keyed   Kind = "keyed"
)

// A Network is what a configuration says about which network it means.
//
// Networks have no names, and configurations drift: hosts are added and keys
// rotate. So a saved network gathers every mark that it has gone by, and a
// configuration that shares one means that network.
type Network struct {
	Kind Kind `json:"kind"`
	// Marks are the keys' fingerprints, or else the bootstrap hosts.
	Marks []string `json:"marks"`
	// Allow, if not empty, is all of the network's addresses.
	Allow []netip.Prefix `json:"allow,omitempty"`
}

const (
	// founded is the mark of a private network that was given no host to join.
	founded = "(founded)"
	// maxMarks is four times the longest bootstrap list. The oldest go first.
	maxMarks = 1024

	descriptionName    = "network.json"
	descriptionVersion = 1
	maxDescription     = 1 << 20
)

func (n Network) canonical() Network {
	n.Marks = slices.Compact(slices.Sorted(slices.Values(n.Marks)))
	if len(n.Marks) == 0 {
		n.Marks = []string{founded}
	}
	n.Allow = slices.Clone(n.Allow)
	for i, prefix := range n.Allow {
		n.Allow[i] = prefix.Masked()
	}
	slices.SortFunc(n.Allow, netip.Prefix.Compare)
	n.Allow = slices.Compact(n.Allow)
	return n
}

// name depends on nothing but n, so that commands started together agree on it.
func (n Network) name() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", n.Marks, n.Allow))
	return fmt.Sprintf("%s-%x", n.Kind, sum[:8])
}

// extended is current, with the marks of n as well.
func (n Network) extended(current Network) Network {
	marks := slices.DeleteFunc(slices.Clone(n.Marks), func(m string) bool { return slices.Contains(current.Marks, m) })
	marks = append(marks, current.Marks...)
	current.Marks = marks[max(len(marks)-maxMarks, 0):]
	return current
}

// alike reports whether n and o could be one network, but for their marks.
func (n Network) alike(o Network) bool { return n.Kind == o.Kind && n.overlaps(o) }

// overlaps reports whether an address could be in both networks.
func (n Network) overlaps(o Network) bool {
	switch {
	case n.Kind != Private || len(n.Allow)+len(o.Allow) == 0:
		return true
	case len(n.Allow) == 0:
		return o.overlaps(n)
	}
	return slices.ContainsFunc(n.Allow, func(p netip.Prefix) bool {
		return slices.ContainsFunc(o.Allow, p.Overlaps) || len(o.Allow) == 0 && kbucket.ScopeOf(p.Addr()) != kbucket.Global
	})
}

// A description is the content of network.json.
type description struct {
	Version int  `json:"version"`
	Served  bool `json:"served"`
	Network
}

func readDescription(dir string) (description, error) {
	file, err := os.Open(filepath.Join(dir, descriptionName))
	if err != nil {
		return description{}, err
	}
	defer file.Close()
	d, err := parseDescription(file)
	if err != nil {
		return description{}, fmt.Errorf("%s %w", file.Name(), err)
	}
	return d, nil
}

func parseDescription(r io.Reader) (d description, err error) {
	err = json.NewDecoder(io.LimitReader(r, maxDescription)).Decode(&d)
	switch {
	case d.Version > descriptionVersion:
		return description{}, newer(uint64(d.Version), descriptionVersion)
	case err != nil || d.Version != descriptionVersion:
		return description{}, errDamaged
	}
	return d, nil
}

func newer(found, known uint64) error {
	return fmt.Errorf("%w (its format is %d, and this release reads %d)", errNewer, found, known)
}

func writeDescription(dir string, d description) error {
	path := filepath.Join(dir, descriptionName)
	text, err := json.MarshalIndent(d, "", "\t")
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if old, _ := os.ReadFile(path); bytes.Equal(old, text) {
		return nil
	}
	err = replace(path, d.Served, func(file *os.File) error {
		_, err := file.Write(text)
		return err
	})
	if err == nil && d.Served {
		err = syncDir(filepath.Dir(dir)) // dir may be new
	}
	return err
}
