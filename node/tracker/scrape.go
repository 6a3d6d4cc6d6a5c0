package tracker

import (
	"context"
	"errors"
	"time"

	"github.com/twinkad/twinkad/node"
)

// maxScrape is the most infohashes in a request: what fits in a datagram (BEP 15).
const maxScrape = 74

var (
	errNothingToScrape = errors.New("a scrape needs an info_hash; the tracker does not list its torrents")
	errCounting        = errors.New("still counting; ask again")
	errTooManyCounts   = errors.New("the tracker is counting too many torrents; ask again")
)

// A size is a torrent's part in the answer to a scrape.
type size struct {
	Seeds    int `bencode:"complete"`
	Leechers int `bencode:"incomplete"`
	// Downloaded is always zero, since a DHT keeps no history.
	Downloaded int `bencode:"downloaded"`
}

// A count is what the network last said of a torrent's size.
type count struct {
	size
	infoHash node.ID
	taken    time.Time     // zero until one has succeeded
	err      error         // of the last
	underWay chan struct{} // nil if none is
}

// A scrape is a request that has been taken in.
type scrape struct {
	counts   []*count
	underWay []<-chan struct{}
}

// scrape has each of hashes counted, unless that has just been done.
func (r *registry) scrape(from origin, hashes []node.ID, now time.Time) (s scrape, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.admit(r.identify(from, now)); err != nil {
		return s, err
	}
	for _, hash := range hashes {
		c := r.counts[hash]
		if c == nil {
			if len(r.counts) >= r.limits.counts && !r.evictCount() {
				return s, errTooManyCounts
			}
			c = &count{infoHash: hash, err: errCounting}
			r.counts[hash] = c
		}
		if c.underWay == nil && now.Sub(c.taken) > r.fresh {
			c.underWay = make(chan struct{})
			r.scrapes.submit(func() { r.take(c) })
		}
		if s.counts = append(s.counts, c); c.underWay != nil {
			s.underWay = append(s.underWay, c.underWay)
		}
	}
	return s, nil
}

// evictCount drops any count that is not under way, if it soon finds one.
func (r *registry) evictCount() bool {
	tries := 16
	for hash, c := range r.counts {
		if c.underWay == nil {
			delete(r.counts, hash)
			return true
		}
		if tries--; tries == 0 {
			break
		}
	}
	return false
}

func (r *registry) take(c *count) {
	got, err := r.node.Scrape(r.life, c.infoHash)
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.err = err; err == nil {
		c.size, c.taken = size{Seeds: got.Seeds, Leechers: got.Leechers}, time.Now()
		if s := r.swarms[c.infoHash]; s != nil {
			s.scrapedSeeds = c.Seeds
		}
	}
	close(c.underWay)
	c.underWay = nil
}

// await returns when the counts are in, or patience is out.
func (s scrape) await(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, done := range s.underWay {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// sizes answers a scrape. An old count will do, but it fails rather than call a
// torrent empty that it has not counted.
func (r *registry) sizes(s scrape) ([]size, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	sizes := make([]size, len(s.counts))
	for i, c := range s.counts {
		if c.taken.IsZero() {
			return nil, c.err
		}
		// The network counts addresses, not clients, and may not have the newest yet.
		sizes[i] = c.size
		if here := r.swarms[c.infoHash]; here != nil {
			sizes[i].Seeds, sizes[i].Leechers = max(c.Seeds, here.seeds), max(c.Leechers, here.listed-here.seeds)
		}
	}
	return sizes, nil
}
