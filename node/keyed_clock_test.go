package node

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node/internal/platform"
	"github.com/twinkad/twinkad/node/internal/system"
)

// wrongClock is a platform whose clock is ahead.
type wrongClock struct {
	platform.Platform
	ahead time.Duration
}

func (w wrongClock) Now() time.Time     { return w.Platform.Now().Add(w.ahead) }
func (w wrongClock) WakeAt(t time.Time) { w.Platform.WakeAt(t.Add(-w.ahead)) }

// logLines passes on what a logger writes, for as long as there is room.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestAWrongClockIsReported(t *testing.T) {
	t.Parallel()
	for ahead, want := range map[time.Duration]string{time.Minute: "clock differs", time.Hour: "ignoring a host"} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		warnings := make(logLines, 1)
		config := Config{NetworkKeys: []NetworkKey{NewNetworkKey()}, Listen: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:0")}}
		config.Logger = slog.New(slog.NewTextHandler(warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
		member, err := Start(config)
		if err != nil {
			t.Fatal(err)
		}
		defer member.Close()

		sockets, err := system.Listen(config.Listen)
		if err != nil {
			t.Fatal(err)
		}
		config.Logger, config.Bootstrap = nil, []string{member.Addrs()[0].String()}
		newcomer, err := StartOn(wrongClock{sockets, ahead}, config)
		if err != nil {
			t.Fatal(err)
		}
		defer newcomer.Close()

		select {
		case warning := <-warnings:
			if !strings.Contains(warning, want) || !strings.Contains(warning, newcomer.Addrs()[0].String()) {
				t.Errorf("%v ahead: %s", ahead, warning)
			}
		case <-ctx.Done():
			t.Fatalf("%v ahead: no warning", ahead)
		}
		if ahead == time.Minute {
			if err := newcomer.Ready(ctx); err != nil {
				t.Errorf("a minute ahead, it did not join: %v", err)
			}
		} else if problem := newcomer.Status().Problem; !errors.Is(problem, ErrUnreachable) || !strings.Contains(problem.Error(), "clock") {
			t.Errorf("an hour ahead, its problem is %v", problem)
		}
	}
}
