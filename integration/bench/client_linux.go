package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/twinkad/twinkad/internal/swarm"
	"github.com/twinkad/twinkad/kbucket"
)

// A trial feeds infohashes to one contestant in a fresh swarm.
type trial struct {
	model               *swarm.Model
	count               int
	warm, every, settle time.Duration
}

// An outcome is what a trial saw.
type outcome struct {
	swarm    *swarm.Swarm
	torrents []*swarm.Torrent
	asked    []time.Time
	printed  map[string]time.Time // each line of output, at its first appearance
	figures  figures              // the costs, upkeep included
}

func trialFlags(flags *flag.FlagSet, settle time.Duration) *trial {
	t := trial{model: modelFlags(flags)}
	flags.IntVar(&t.count, "count", 100, "infohashes")
	flags.DurationVar(&t.warm, "warm", time.Minute, "time to join before the first infohash")
	flags.DurationVar(&t.every, "every", time.Second, "time between infohashes")
	flags.DurationVar(&t.settle, "settle", settle, "time to finish after the last infohash")
	return &t
}

func (t *trial) run(in invocation) (*outcome, error) {
	if t.count < 1 {
		return nil, fmt.Errorf("-count is %d, and must be 1 or more", t.count)
	}
	s, err := startSwarm(*t.model)
	if err != nil {
		return nil, err
	}
	o := &outcome{swarm: s, printed: map[string]time.Time{}}
	for n := range t.count {
		o.torrents = append(o.torrents, s.Torrent(n))
	}
	in.bootstrap = s.Router()
	c, err := in.start()
	if err != nil {
		return nil, err
	}
	var reading sync.WaitGroup
	reading.Go(func() { o.read(c.stdout) })
	defer reading.Wait()
	err = t.feed(c, o)
	return o, errors.Join(err, c.stop())
}

func (t *trial) feed(c *contestant, o *outcome) error {
	time.Sleep(t.warm)
	warm, cpu := o.swarm.Counts(), c.cpuTime()
	for _, torrent := range o.torrents {
		o.asked = append(o.asked, time.Now())
		if _, err := fmt.Fprintln(c.stdin, torrent.InfoHash); err != nil {
			return err
		}
		time.Sleep(t.every)
	}
	time.Sleep(t.settle)
	all := o.swarm.Counts()
	o.figures = figures{
		"queries_each": float64(all.Queries-warm.Queries) / float64(t.count),
		"cpu_ms_each":  (c.cpuTime() - cpu).Seconds() * 1000 / float64(t.count),
		"warm_queries": float64(warm.Queries),
		"bans":         float64(all.Bans),
	}
	return nil
}

func (o *outcome) read(output io.Reader) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, seen := o.printed[lines.Text()]; !seen {
			o.printed[lines.Text()] = time.Now()
		}
	}
}

// sightings says when each of t's peers that was printed first was.
func (o *outcome) sightings(t *swarm.Torrent) (times []time.Time) {
	for _, peer := range t.Peers {
		if at, ok := o.printed[fmt.Sprint(t.InfoHash, " ", peer)]; ok {
			times = append(times, at)
		}
	}
	return times
}

func defineLookup(flags *flag.FlagSet) func(string) (figures, error) {
	t := trialFlags(flags, 15*time.Second)
	return func(node string) (figures, error) {
		o, err := t.run(invocation{node: node, verb: "lookup", args: []string{"-"}})
		if err != nil {
			return nil, err
		}
		var first, sixth swarm.Waits
		found, peers := 0, 0
		for n, torrent := range o.torrents {
			seen := o.sightings(torrent)
			first.Add(o.asked[n], seen, 1)
			sixth.Add(o.asked[n], seen, 6)
			found += min(len(seen), 1)
			peers += len(seen)
		}
		o.figures["first_p50_ms"] = first.Quantile(0.5)
		o.figures["first_p95_ms"] = first.Quantile(0.95)
		o.figures["six_of_eight_p50_ms"] = sixth.Quantile(0.5)
		o.figures["found_pct"] = percent(found, t.count)
		o.figures["recall_pct"] = percent(peers, kbucket.K*t.count)
		return o.figures, nil
	}
}

func defineAnnounce(flags *flag.FlagSet) func(string) (figures, error) {
	t := trialFlags(flags, 45*time.Second)
	return func(node string) (figures, error) {
		o, err := t.run(invocation{node: node, verb: "announce", args: []string{"--port", "6881", "-"}})
		if err != nil {
			return nil, err
		}
		var sixth swarm.Waits
		reached := 0
		for n, torrent := range o.torrents {
			arrivals := o.swarm.Arrivals(torrent)
			sixth.Add(o.asked[n], arrivals, 6)
			reached += len(arrivals)
		}
		o.figures["six_of_eight_p50_ms"] = sixth.Quantile(0.5)
		o.figures["six_of_eight_p90_ms"] = sixth.Quantile(0.9)
		o.figures["on_closest_pct"] = percent(reached, kbucket.K*t.count)
		o.figures["copies_each"] = float64(o.swarm.Counts().Copies) / float64(t.count)
		return o.figures, nil
	}
}
