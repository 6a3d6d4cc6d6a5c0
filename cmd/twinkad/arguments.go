package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// dashes has what word processors and chat programs make of "--". Taken for a
// bad target, such a --private would let the good ones onto the public network.
const dashes = "-–—"

// flagsFirst puts a command line in the only order that the parser takes: the
// verb, its flags, its arguments. People type flags on either side of both.
func flagsFirst(app *cli.App, args []string) []string {
	at := verbIndex(app, args)
	if at == 0 || at > 1 && !strings.HasPrefix(args[1], "-") {
		return args
	}
	verb := app.Command(args[at])
	flags, operands := []string{args[0], verb.Name}, []string{"--"}
	for rest := slices.Concat(args[1:at], args[at+1:]); len(rest) > 0; rest = rest[1:] {
		arg, flag := rest[0], flagOf(verb, rest[0])
		if flag != nil {
			arg = "--" + strings.TrimLeft(arg, dashes)
		}
		switch {
		case arg == "--":
			return slices.Concat(flags, operands, rest[1:])
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		case arg == "--help" || arg == "-h":
			return []string{args[0], verb.Name, arg}
		case !awaitsValue(verb, arg):
			flags = append(flags, arg)
		case len(rest) == 1 || flagOf(verb, rest[1]) != nil:
			// The parser will say that the value is missing. It would itself take the
			// next flag for one, as in a script's --state-dir $UNSET --private.
			return append(flags, arg)
		default:
			flags, rest = append(flags, arg, rest[1]), rest[1:]
		}
	}
	return append(flags, operands...)
}

// verbIndex is 0 if there is no verb. One that follows a flag may be its value,
// as in --salt status get, and so counts only if there is no other.
func verbIndex(app *cli.App, args []string) (at int) {
	for i := 1; i < len(args); i++ {
		switch {
		case app.Command(args[i]) == nil:
		case !slices.ContainsFunc(app.Commands, func(verb *cli.Command) bool { return awaitsValue(verb, args[i-1]) }):
			return i
		case at == 0:
			at = i
		}
	}
	return at
}

// awaitsValue reports whether arg is a flag of verb whose value is the next argument.
func awaitsValue(verb *cli.Command, arg string) bool {
	flag := flagOf(verb, arg)
	_, isSwitch := flag.(*cli.BoolFlag)
	return flag != nil && !isSwitch && !strings.Contains(arg, "=")
}

// flagOf is the flag of verb that arg gives, or nil.
func flagOf(verb *cli.Command, arg string) cli.Flag {
	dashed, _, _ := strings.Cut(arg, "=")
	name := strings.TrimLeft(dashed, dashes)
	for _, flag := range verb.Flags {
		if name != dashed && slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

// typed tells a flag that is on the command line from one that a variable has
// set, which the parser does not. It reads the line as [flagsFirst] leaves it.
func typed(c *cli.Context, flag string) bool {
	line := c.Lineage()[1].Args().Slice()
	return slices.ContainsFunc(line[:len(line)-c.NArg()], func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "--"+flag
	})
}

// wantArguments checks that a verb was given n arguments.
func wantArguments(c *cli.Context, n int) error {
	switch {
	case c.NArg() > n:
		return usageError(c, fmt.Errorf("unexpected argument %q", c.Args().Get(n)))
	case c.NArg() < n:
		return usageError(c, fmt.Errorf("missing %s", c.Command.ArgsUsage))
	}
	return nil
}
