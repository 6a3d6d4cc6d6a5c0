package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/twinkad/twinkad/node"
)

// explainOutage says why there are no results, unless that has been said since
// the last one.
func (s *session) explainOutage(cause error) {
	if !s.explained.Swap(true) {
		s.warn(fmt.Errorf("still trying: %w", cause))
	}
}

// withoutRepeatedAdvice spares a long list the same advice on every line.
func (s *session) withoutRepeatedAdvice(err error) error {
	if errors.Is(err, node.ErrUnreachable) && s.explained.Swap(true) {
		return node.ErrUnreachable
	}
	return err
}

// warnings turns a node's log into the messages of a command.
type warnings struct {
	session *session
	attrs   []slog.Attr
}

func (w warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	for _, attr := range slices.AppendSeq(slices.Clone(w.attrs), record.Attrs) {
		switch err, isError := attr.Value.Any().(error); {
		case errors.Is(err, node.ErrUnreachable):
			w.session.explainOutage(err)
			return nil
		case isError:
			text += ": " + err.Error()
		default:
			text += " " + attr.String()
		}
	}
	w.session.warn(errors.New(text))
	return nil
}

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.session, slices.Concat(w.attrs, attrs)}
}

func (w warnings) WithGroup(string) slog.Handler { return w }
