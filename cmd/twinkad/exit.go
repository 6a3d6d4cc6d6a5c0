package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/twinkad/twinkad/node"
)

// An exitStatus is how the command ends; of several, the highest counts. As an
// error it means that all has been said, and only exiting is left.
type exitStatus int

const (
	exitDone        exitStatus = 0
	exitNothing     exitStatus = 1 // the network answered and has nothing
	exitUsage       exitStatus = 2 // bad usage or input
	exitUnreachable exitStatus = 3 // the network was not reached, or stored nothing

	// A shell's own numbers for these ends: 128 and the signal.
	exitHungUp      exitStatus = 129
	exitInterrupted exitStatus = 130
	exitClosedPipe  exitStatus = 141
	exitTerminated  exitStatus = 143
)

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

var (
	errNobodyHasIt = errors.New("the network answered, and nobody has it")
	errTimeout     = errors.New("no result within --timeout")
)

// isNews tells whether err has yet to be reported.
func isNews(err error) bool {
	_, reported := errors.AsType[exitStatus](err)
	return err != nil && !reported
}

func statusOf(err error) exitStatus {
	if status, ok := errors.AsType[exitStatus](err); ok {
		return status
	}
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errNobodyHasIt), errors.Is(err, errNoSamples), errors.Is(err, node.ErrNotKept), errors.Is(err, node.ErrNotFound):
		return exitNothing
	case errors.Is(err, node.ErrUnreachable), errors.Is(err, node.ErrNotStored), errors.Is(err, node.ErrConflict),
		errors.Is(err, node.ErrClosed), errors.Is(err, errTimeout):
		return exitUnreachable
	}
	return exitUsage
}

// echoSpan is how long further signals count as the first. One stop often comes
// as two: timeout(1) signals its child, and then the whole process group.
const echoSpan = time.Second

// stopOnSignal calls stop at the first SIGINT, SIGTERM or SIGHUP. A later one
// kills the process, should stopping hang.
func stopOnSignal(stop context.CancelCauseFunc) {
	// A write to a closed pipe then fails like any other, and the node still
	// gets to save its state.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		stop(128 + exitStatus(number))
		time.Sleep(echoSpan)
		signal.Stop(signals)
	}()
}

// untilStopped waits for ctx. A signal is the proper end of a verb that runs
// until it is stopped, so it is no error.
func untilStopped(ctx context.Context) error {
	<-ctx.Done()
	if err := context.Cause(ctx); !slices.Contains([]exitStatus{exitHungUp, exitInterrupted, exitTerminated}, statusOf(err)) {
		return err
	}
	return nil
}
