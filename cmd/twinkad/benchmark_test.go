package main

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

func targetList(size int) (list []byte) {
	for i := range size {
		list = fmt.Appendf(list, "%x\n", sha1.Sum(fmt.Append(nil, i)))
	}
	return list
}

// BenchmarkTargets times whole processes, from start to exit, against three
// nodes on loopback: alone, and through a fourth.
func BenchmarkTargets(b *testing.B) {
	nodes := startNetwork(b, 3)
	b.Run("alone", func(b *testing.B) { benchmarkTargets(b, "TWINKAD_BOOTSTRAP="+strings.Join(nodes, ",")) })
	b.Run("via", func(b *testing.B) { benchmarkTargets(b, "TWINKAD_VIA="+startAPI(b, nodes...)) })
}

func benchmarkTargets(b *testing.B, route string) {
	env := append(confined(), route)
	for _, size := range []int{1, 100_000} {
		list := targetList(size)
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
