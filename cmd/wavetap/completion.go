package main

import (
	"fmt"

	"github.com/spf13/pflag"
)

// The scripts take the words from --help, so they never go out of date.
const (
	bashCompletion = `_wavetap() {
  local word=${COMP_WORDS[COMP_CWORD]} i
  COMPREPLY=()
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    ((i + 1 == COMP_CWORD)) && COMPREPLY=($(compgen -c -- "$word"))
    return 0
  done
  if ((COMP_CWORD == 1)); then
    COMPREPLY=($(compgen -W "$(` + listCommands + `)" -- "$word"))
  elif [[ $word == -* ]]; then
    COMPREPLY=($(compgen -W "$(wavetap "${COMP_WORDS[1]}" ` + listFlags + `)" -- "$word"))
  fi
}
complete -o default -F _wavetap wavetap
`
	zshCompletion = `_wavetap() {
  local dashes=${words[(i)--]}
  if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
  elif ((CURRENT == 2)); then
    compadd -- $(` + listCommands + `)
  elif [[ $PREFIX == -* ]]; then
    compadd -- $(wavetap $words[2] ` + listFlags + `)
  else
    _files
  fi
}
(($+functions[compdef])) || { autoload -U compinit && compinit }
compdef _wavetap wavetap
`
	fishCompletion = `complete -c wavetap -f -n __fish_use_subcommand -a "(` + listCommands + `)"
complete -c wavetap -n 'not __fish_use_subcommand; and not contains -- -- (commandline -opc)' \
  -n 'string match -q -- "-*" (commandline -ct)' -a "(wavetap (commandline -opc)[2] ` + listFlags + `)"
complete -c wavetap -n 'test (commandline -opc)[-1] = --' -a "(__fish_complete_command)"
`
	listCommands = `wavetap --help | sed -En 's/^  ([a-z]+) .*/\1/p'`
	listFlags    = `--help 2>/dev/null | sed -En 's/^ {2,6}(-[^,]+, )?(--[a-zA-Z0-9-]+).*/\2/p'`
)

func declareCompletion(*pflag.FlagSet) action {
	return func(operands []string) (int, error) {
		script := map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[operands[0]]
		if script == "" {
			return 0, usagef("there is no completion for %q; choose bash, zsh or fish", operands[0])
		}
		_, err := fmt.Print(script)
		return 0, err
	}
}
