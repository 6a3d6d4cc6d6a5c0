package node_test

import (
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func TestAFrozenProcessDoesNotTakeOthersForDead(t *testing.T) {
	net := simnet.New(simnet.Config{Seed: 1})
	defer net.Close()
	hosts, err := net.Populate(20, node.Config{Private: true})
	if err != nil {
		t.Fatal(err)
	}
	for i := range 10 {
		net.Go(func() {
			receipt, err := hosts[0].Announce(t.Context(), node.Announcement{InfoHash: node.ID{byte(25 * i)}, Port: 1})
			if err != nil || len(receipt.Holders) != 16 {
				t.Errorf("%d copies, error %v; want 16", len(receipt.Holders), err)
			}
		})
		net.Sleep(time.Duration(1+200*i) * time.Microsecond)
		hosts[0].Freeze(3 * time.Second)
		net.Wait()
		net.Sleep(time.Minute)
	}
}
