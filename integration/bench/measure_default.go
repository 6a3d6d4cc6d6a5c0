//go:build !linux

package main

import (
	"context"
	"errors"
)

var errNeedsLinux = errors.New("measuring needs Linux, for its network namespaces")

func measures() []measure { return nil }

func measureAll(context.Context, []plan, archive) error { return errNeedsLinux }

func playRole(string, []string) error { return errNeedsLinux }
