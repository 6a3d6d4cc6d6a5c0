package bloomstore_test

import (
	"fmt"
	"log"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
)

func Example() {
	store := bloomstore.New(bloomstore.Config{MemoryLimit: 64 << 20})
	infohash, now := kbucket.ID{0xc9, 0xe1}, time.Now()

	for _, peer := range []string{"192.0.2.1:6881", "192.0.2.1:51413"} {
		r := bloomstore.Record{Key: infohash, Peer: netip.MustParseAddrPort(peer), Stamp: now}
		if _, err := store.Add(r, now); err != nil {
			log.Fatal(err)
		}
	}

	query := bloomstore.Query{Family: kbucket.IPv4, Max: 50}
	fmt.Println(store.Peers(nil, infohash, query, now))

	_, leechers, _ := store.Scrape(infohash, kbucket.IPv4, netip.Addr{}, now)
	fmt.Printf("about %.0f host\n", leechers.Estimate())

	later := now.Add(bloomstore.DefaultTTL)
	fmt.Println(store.Peers(nil, infohash, query, later))

	store.Maintain(later)
	fmt.Println(store.Stats().Records, "records")
	// Output:
	// [192.0.2.1:6881 192.0.2.1:51413]
	// about 1 host
	// []
	// 0 records
}
