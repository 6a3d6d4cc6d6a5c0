package main

import (
	"crypto/ed25519"
	"flag"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
)

// An item is a put that is ready to send, so that the load does no signing.
type item struct {
	hash kbucket.ID
	put  krpc.Body
}

// signedItems all differ, so a server has to verify each.
func signedItems(count int) []item {
	const valueSize = 100
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	items := make([]item, max(count, 1))
	for i := range items {
		it := node.Sign(key, fmt.Sprint(i), 1, node.BytesValue(fmt.Appendf(nil, "%0*d", valueSize, i)))
		items[i] = item{it.Hash(), krpc.Body{
			Value: it.Value.Bencoded(), Key: it.Key[:], Signature: it.Signature[:], Salt: []byte(it.Salt), Seq: krpc.Some(it.Seq),
		}}
	}
	return items
}

// eachItem gives one job for each item.
func eachItem(method krpc.Method, items []item) func() (job, bool) {
	return func() (j job, ok bool) {
		if ok = len(items) > 0; ok {
			j, items = job{method: method, item: &items[0]}, items[1:]
		}
		return j, ok
	}
}

// itemsTime is several times what the slowest node takes over the default items.
const itemsTime = time.Minute

func defineGet(flags *flag.FlagSet) func(string) (figures, error) {
	count := flags.Int("items", 10_000, "items that the node holds")
	length := flags.Duration("time", 5*time.Second, "length of the timed run")
	return func(node string) (figures, error) {
		items := signedItems(*count)
		return withServer(node, func(c *contestant, l *load) (figures, error) {
			if _, err := l.run(itemsTime, eachItem(krpc.Put, items)); err != nil {
				return nil, err
			}
			cpu := c.cpuTime()
			t, err := l.run(*length, func() (job, bool) { return job{method: krpc.Get, item: &items[rand.N(len(items))]}, true })
			return figures{
				"replies_per_cpu_s": float64(t.replies) / (c.cpuTime() - cpu).Seconds(),
				"with_item_pct":     percent(t.withItem, t.replies+t.refused+t.lost),
			}, err
		})
	}
}

// definePut counts the get for its token as part of each put.
func definePut(flags *flag.FlagSet) func(string) (figures, error) {
	count := flags.Int("items", 50_000, "items to put")
	return func(node string) (figures, error) {
		items := signedItems(*count)
		return withServer(node, func(c *contestant, l *load) (figures, error) {
			cpu := c.cpuTime()
			wrote, err := l.run(itemsTime, eachItem(krpc.Put, items))
			if err != nil {
				return nil, err
			}
			cpu = c.cpuTime() - cpu
			read, err := l.run(itemsTime, eachItem(krpc.Get, items))
			return figures{
				"puts_per_cpu_s": float64(wrote.written) / cpu.Seconds(),
				"read_back_pct":  percent(read.withItem, len(items)),
			}, err
		})
	}
}
