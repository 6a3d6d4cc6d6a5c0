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
	seeds, leechers int32
	infoHash        node.ID
	stale           moment        // when it is too old, or zero until one has succeeded
	failed          bool          // the last one
	underWay        chan struct{} // nil if none is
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
			c = &count{infoHash: hash}
			r.counts[hash] = c
		}
		if c.underWay == nil && r.moment(now) >= c.stale {
			c.underWay = make(chan struct{})
			r.scrapes.submit(c)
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
	if c.failed = r.failed(err); err == nil {
		c.seeds, c.leechers, c.stale = int32(got.Seeds), int32(got.Leechers), r.moment(time.Now().Add(r.fresh))
		if s := r.swarms[c.infoHash]; s != nil {
			s.scrapedSeeds = c.seeds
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
		if c.stale == 0 && c.failed {
			return nil, r.failure
		} else if c.stale == 0 {
			return nil, errCounting
		}
		// The network counts addresses, not clients, and may not have the newest yet.
		seeds, leechers := c.seeds, c.leechers
		if here := r.swarms[c.infoHash]; here != nil {
			seeds, leechers = max(seeds, here.inRole[seed]), max(leechers, here.inRole[leecher])
		}
		sizes[i] = size{Seeds: int(seeds), Leechers: int(leechers)}
	}
	return sizes, nil
}
