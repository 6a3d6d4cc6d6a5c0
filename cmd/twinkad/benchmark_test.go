package main

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// BenchmarkTargets times whole processes, from start to exit, against three
// nodes on loopback.
func BenchmarkTargets(b *testing.B) {
	env := append(confined(), "TWINKAD_BOOTSTRAP="+strings.Join(startNetwork(b, 3), ","))
	for _, size := range []int{1, 100_000} {
		var list []byte
		for i := range size {
			list = fmt.Appendf(list, "%x\n", sha1.Sum(fmt.Append(nil, i)))
		}
		run := func(b *testing.B, args ...string) {
			cmd := exec.CommandContext(b.Context(), "twinkad", args...)
			cmd.Env, cmd.Stdin = env, bytes.NewReader(list)
			if out, err := cmd.Output(); err != nil || bytes.Count(out, []byte("\n")) != size {
				b.Fatalf("%s: %d lines, %v", args[0], bytes.Count(out, []byte("\n")), err)
			}
		}
		announce := []string{"announce", "--once", "--port", "7000", "-"}
		b.Run(fmt.Sprint("announce/", size), func(b *testing.B) {
			for b.Loop() {
				run(b, announce...)
			}
		})
		b.Run(fmt.Sprint("lookup/", size), func(b *testing.B) {
			run(b, announce...)
			for b.Loop() {
				run(b, "lookup", "-")
			}
		})
	}
}
