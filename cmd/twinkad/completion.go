package main

import (
	"fmt"
	"os"
	"text/template"

	"github.com/urfave/cli/v2"
)

// The scripts hold the verbs and flags themselves. The parser's own way is to
// run the half-typed command with one more flag, which after "--" really runs it.
const (
	bashCompletion = `# bash completion for twinkad
_twinkad() {
	local word=${COMP_WORDS[COMP_CWORD]} choices=
	if ((COMP_CWORD == 1)); then
		choices="{{range .VisibleCommands}}{{.Name}} {{end}}--help --version"
	elif [[ $word == -* ]]; then
		case ${COMP_WORDS[1]} in
{{- range .VisibleCommands}}
		{{.Name}}) choices="{{range .VisibleFlags}}--{{index .Names 0}} {{end}}--help" ;;
{{- end}}
		esac
	fi
	COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _twinkad twinkad
`
	zshCompletion = `#compdef twinkad
_twinkad() {
	local -a verbs=(
{{- range .VisibleCommands}}
		{{printf "%s:%s" .Name .Usage | printf "%q"}}
{{- end}}
	)
	if ((CURRENT == 2)); then
		_describe command verbs
	elif [[ $PREFIX == -* ]]; then
		case $words[2] in
{{- range .VisibleCommands}}
		{{.Name}}) compadd -- {{range .VisibleFlags}}--{{index .Names 0}} {{end}}--help ;;
{{- end}}
		esac
	else
		_files
	fi
}
if [[ $funcstack[1] == _twinkad ]]; then _twinkad; else compdef _twinkad twinkad; fi
`
)

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a shell script that completes these commands",
		ArgsUsage: "bash|zsh|fish",
		Action:    completion,
	}
}

func completion(c *cli.Context) error {
	if err := wantArguments(c, 1); err != nil {
		return err
	}
	// Running has added help flags to c.App, which the scripts would list twice.
	app := newApp()
	switch shell := c.Args().First(); shell {
	case "bash":
		return template.Must(template.New(shell).Parse(bashCompletion)).Execute(os.Stdout, app)
	case "zsh":
		return template.Must(template.New(shell).Parse(zshCompletion)).Execute(os.Stdout, app)
	case "fish":
		script, err := app.ToFishCompletion()
		if err == nil {
			_, err = os.Stdout.WriteString(script)
		}
		return err
	default:
		return fmt.Errorf("there is completion for bash, zsh and fish, but not for %q", shell)
	}
}
