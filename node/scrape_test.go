package node_test

import (
	"bytes"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"testing"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// gather has stock clients announce a torrent, each to most of its closest
// nodes. Every fourth is a seed.
func (s *stage) gather(infohash node.ID, peers int) {
	holders := s.closest(infohash)[:kbucket.K]
	for i := range peers {
		p := s.prompter()
		s.Go(func() {
			defer p.socket.Close()
			for j, h := range holders {
				if j != i%7 && j != i%5 {
					p.announce(h, infohash, i%4 == 0)
				}
			}
		})
	}
	s.Wait()
}

func (p prompter) announce(h *simnet.Host, infohash node.ID, seed bool) {
	token := p.ask(h, krpc.GetPeers, krpc.Body{InfoHash: krpc.Some(infohash)}).Token
	p.ask(h, krpc.AnnouncePeer, krpc.Body{InfoHash: krpc.Some(infohash), Token: token, Port: 1, Seed: seed})
}

// inflate adds false peers to a reply's filters.
func inflate(m *krpc.Message, peers int) {
	for _, field := range []*[]byte{&m.SeedFilter, &m.PeerFilter} {
		var f bloomstore.ScrapeFilter
		copy(f[:], *field)
		for i := range peers {
			f.Add(netip.AddrFrom4([4]byte{198, 18, byte(i >> 8), byte(i)}))
		}
		*field = f[:]
	}
}

// scrapeErrors returns the median error over some swarms of one size, while
// their closest node tells no lie and while it tells the one that harms most.
func scrapeErrors(t testing.TB, peers, swarms int) (honest, lying float64) {
	lies := []func(*krpc.Message){
		func(*krpc.Message) {},
		func(m *krpc.Message) { inflate(m, peers/4) },
		func(m *krpc.Message) { inflate(m, 2000) },
		func(m *krpc.Message) { m.PeerFilter = bytes.Repeat([]byte{0xff}, 256) },
		func(m *krpc.Message) { m.SeedFilter, m.PeerFilter = m.PeerFilter, m.SeedFilter },
	}
	errs := make([][]float64, len(lies))
	for seed := range swarms {
		s := newStage(t, uint64(seed), 24, node.Config{})
		infohash, lie := node.ID{byte(37 * seed)}, lies[0]
		s.gather(infohash, peers)
		s.impersonate(s.closest(infohash)[0], func(m *krpc.Message) { lie(m) })
		for i := range lies {
			lie = lies[i]
			swarm, err := s.visitor().Scrape(t.Context(), infohash)
			s.must(err)
			seeds := (peers + 3) / 4
			errs[i] = append(errs[i], (math.Abs(float64(swarm.Seeds-seeds))+math.Abs(float64(swarm.Leechers-(peers-seeds))))/float64(peers))
		}
		s.Close()
	}
	for i := range errs {
		slices.Sort(errs[i])
		lying = max(lying, errs[i][swarms/2])
	}
	return errs[0][swarms/2], lying
}

func TestScrapeIsWithinATenth(t *testing.T) {
	for _, peers := range []int{10, 300} {
		if honest, lying := scrapeErrors(t, peers, 3); max(honest, lying) > 0.1 {
			t.Errorf("%d peers: off by %.2f, and by %.2f with a liar", peers, honest, lying)
		}
	}
}

func BenchmarkScrapeError(b *testing.B) {
	for _, peers := range []int{10, 100, 1000, 5000} {
		b.Run(fmt.Sprint(peers), func(b *testing.B) {
			for b.Loop() {
				honest, lying := scrapeErrors(b, peers, 11)
				b.ReportMetric(100*honest, "%-off")
				b.ReportMetric(100*lying, "%-off-with-liar")
			}
		})
	}
}

func TestScrapeCountsEachPeerOnce(t *testing.T) {
	for name, edit := range map[string]func(*krpc.Message){
		"by filters":        func(*krpc.Message) {},
		"by returned peers": func(m *krpc.Message) { m.SeedFilter, m.PeerFilter = nil, nil },
	} {
		s := newStage(t, 1, 12, node.Config{}, simnet.DualStack())
		for _, h := range s.hosts {
			s.impersonate(h, edit)
			// Each holds a placement itself, and announces in both families.
			_, err := h.Announce(t.Context(), node.Announcement{InfoHash: node.ID{7}, Port: 1})
			s.must(err)
		}
		for _, h := range []*simnet.Host{s.hosts[0], s.visitor()} {
			if swarm, err := h.Scrape(t.Context(), node.ID{7}); err != nil || swarm.Seeds != 0 || swarm.Leechers != 12 {
				t.Errorf("%s: %+v, %v", name, swarm, err)
			}
		}
		if swarm, err := s.visitor().Scrape(t.Context(), node.ID{8}); err != nil || swarm != (node.Swarm{}) {
			t.Errorf("%s, a torrent that nobody has: %+v, %v", name, swarm, err)
		}
	}
}

func TestALoneHolderOfAClosedNetworkIsBelieved(t *testing.T) {
	const peers = 6000 // all that a store takes, and these are estimated at more
	infohash, private, keyed := node.ID{7}, newStage(t, 1, 1, node.Config{Private: true}), keyedStage(t, 1, 1)
	private.impersonate(private.hosts[0], func(m *krpc.Message) { inflate(m, 2*peers) })
	for i := range peers {
		_, err := keyed.hosts[0].Announce(t.Context(), node.Announcement{InfoHash: infohash, Port: 1, Host: netip.AddrFrom4([4]byte{10, 8, byte(i >> 8), byte(i)})})
		keyed.must(err)
	}
	for _, s := range []*stage{private, keyed} {
		if swarm, err := s.visitor().Scrape(t.Context(), infohash); err != nil || swarm.Leechers < peers {
			t.Errorf("%+v, %v", swarm, err)
		}
	}
}
