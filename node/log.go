package node

import (
	"context"
	"log/slog"
)

// maxUnlogged is how many records wait for a slow handler before more are dropped.
const maxUnlogged = 256

// A journal queues log records, since a handler is the caller's code and must
// run neither under the lock nor on the packet path.
type journal struct {
	records []slog.Record
	writing bool
}

func (c *core) log(level slog.Level, message string, attrs ...slog.Attr) {
	j := &c.journal
	if c.cfg.Logger.Handler() == slog.DiscardHandler || len(j.records) == maxUnlogged {
		return
	}
	record := slog.NewRecord(c.now, level, message, 0)
	record.AddAttrs(attrs...)
	j.records = append(j.records, record)
	if !j.writing {
		j.writing = true
		c.out.errands = append(c.out.errands, (*Node).writeLog)
	}
}

func (n *Node) writeLog() {
	ctx, handler, j := context.Background(), n.core.cfg.Logger.Handler(), &n.core.journal
	for {
		n.mu.Lock()
		records := j.records
		j.records, j.writing = nil, len(records) > 0
		n.mu.Unlock()
		if len(records) == 0 {
			return
		}
		for _, record := range records {
			if handler.Enabled(ctx, record.Level) {
				_ = handler.Handle(ctx, record) // as slog.Logger does: there is nowhere to report it
			}
		}
	}
}
