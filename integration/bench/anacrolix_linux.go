package main

import (
	"bufio"
	"flag"
	"fmt"
	"net"
	"os"

	"github.com/anacrolix/dht/v2"
	peerstore "github.com/anacrolix/dht/v2/peer-store"
	"github.com/anacrolix/torrent/metainfo"
	"golang.org/x/time/rate"
)

// runAnacrolix puts anacrolix/dht behind twinkad's command line.
func runAnacrolix(args []string) error {
	flags := flag.NewFlagSet("anacrolix", flag.ContinueOnError)
	listen := flags.String("listen", "", "address to listen on")
	bootstrap := flags.String("bootstrap", "", "address to join through")
	port := flags.Int("port", 0, "port to announce, if any")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	server, err := startAnacrolix(*listen, *bootstrap)
	if err != nil {
		return err
	}
	var options []dht.AnnounceOpt
	if *port != 0 {
		options = append(options, dht.AnnouncePeer(dht.AnnouncePeerOpts{Port: *port}))
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		infohash := metainfo.NewHashFromHex(lines.Text())
		search, err := server.AnnounceTraversal(infohash, options...)
		if err != nil {
			return err
		}
		go func() {
			for reply := range search.Peers {
				for _, peer := range reply.Peers {
					fmt.Println(infohash.HexString(), peer)
				}
			}
		}()
	}
	return lines.Err()
}

// startAnacrolix keeps its defaults, but for storing peers and lifting its cap
// on sending.
func startAnacrolix(listen, bootstrap string) (*dht.Server, error) {
	conn, err := net.ListenPacket("udp4", listen)
	if err != nil {
		return nil, err
	}
	config := dht.NewDefaultServerConfig()
	config.Conn = conn
	config.PeerStore = &peerstore.InMemory{}
	config.SendLimiter = rate.NewLimiter(rate.Inf, 1)
	config.StartingNodes = func() ([]dht.Addr, error) { return dht.ResolveHostPorts([]string{bootstrap}) }
	server, err := dht.NewServer(config)
	if err != nil {
		return nil, err
	}
	go server.TableMaintainer()
	return server, nil
}
