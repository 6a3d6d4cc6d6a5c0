package main

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// A positive is the value of a flag that counts something. The parser's own
// would read 010 as 8, and take 0, which to the library means the default.
type positive int

func (n *positive) String() string { return strconv.Itoa(int(*n)) }

func (n *positive) Set(text string) error {
	number, err := strconv.Atoi(strings.TrimSpace(text))
	if *n = positive(number); err != nil || number < 1 {
		return errors.New("want a whole number, at least 1")
	}
	return nil
}

// A span is the value of a flag that gives a length of time: what
// [time.ParseDuration] takes, or whole days.
type span struct{ time.Duration }

func (s *span) Set(text string) (err error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		s.Duration = time.Duration(days) * 24 * time.Hour
	} else {
		s.Duration, err = time.ParseDuration(text)
	}
	if err != nil || s.Duration < 0 {
		return errors.New("want a time such as 10s, 30m, 12h or 7d")
	}
	return nil
}

// parseListen takes a host, a port or both. Without a host the address is the
// zero one, which to the node means both wildcards.
func parseListen(text string, defaultPort uint16) (netip.AddrPort, error) {
	addr, err := net.ResolveUDPAddr("udp", withPort(text, defaultPort))
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.AddrPortFrom(addr.AddrPort().Addr().Unmap(), addr.AddrPort().Port()), nil
}

// withPort makes HOST:PORT of either or both. A port alone has an empty host.
func withPort(text string, defaultPort uint16) string {
	if strings.Trim(text, "0123456789") == "" {
		return ":" + text
	}
	if _, _, err := net.SplitHostPort(text); err != nil {
		return net.JoinHostPort(strings.Trim(text, "[]"), strconv.Itoa(int(defaultPort)))
	}
	return text
}

// parseService is parseListen for a front end, where a port alone is on loopback.
func parseService(text string, defaultPort uint16) (netip.AddrPort, error) {
	if strings.Trim(text, "0123456789") == "" {
		text = "127.0.0.1:" + text
	}
	return parseListen(text, defaultPort)
}

func parseRange(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Prefix(addr.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}

// parseSize reads a number of bytes. KB, MB, GB and TB are powers of 1,000;
// KiB and plain K, and so on, are powers of 1,024. A small number needs a unit:
// whoever writes 512 does not mean bytes, and would get a node that holds nothing.
func parseSize(text string) (int64, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	digits := strings.TrimRight(lower, "kmgtib")
	unit := map[string]float64{
		"": 1, "b": 1,
		"kb": 1e3, "k": 1 << 10, "ki": 1 << 10, "kib": 1 << 10,
		"mb": 1e6, "m": 1 << 20, "mi": 1 << 20, "mib": 1 << 20,
		"gb": 1e9, "g": 1 << 30, "gi": 1 << 30, "gib": 1 << 30,
		"tb": 1e12, "t": 1 << 40, "ti": 1 << 40, "tib": 1 << 40,
	}[lower[len(digits):]]
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	bare := digits == lower && number < 64<<10
	if size := number * unit; err == nil && !bare && size >= 1 && size < math.MaxInt64 {
		return int64(size), nil
	}
	return 0, errors.New("want a size such as 256MiB or 2GB")
}
