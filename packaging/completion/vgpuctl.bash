# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for bash. vgpuctl itself says what a word could become.

_vgpuctl() {
	local words=() starts=() found=() rest=${COMP_LINE:0:COMP_POINT}
	local i word program

	# Bash splits words at '=' and ':' too. Join those parts again.
	for ((i = 0; i <= COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then
			words+=('') starts+=("$i")
			rest=${rest#"${rest%%[![:space:]]*}"}
		fi
		((i < COMP_CWORD)) || word=$rest
		words[-1]+=$word
		rest=${rest#"$word"}
	done

	program=${words[0]/#\~\//$HOME/}
	mapfile -t found < <("$program" --complete "${words[@]:1}" 2>/dev/null)
	COMPREPLY=()
	case ${found[0]-} in
	:files) compopt -o default ;;
	:users) mapfile -t COMPREPLY < <(compgen -u -- "$2") ;;
	:command*)
		i=${starts[${found[0]#* } + 1]}
		if declare -F _command_offset >/dev/null; then
			_command_offset "$i"
		elif ((i == COMP_CWORD)); then
			mapfile -t COMPREPLY < <(compgen -c -- "$2")
		else
			compopt -o default
		fi
		;;
	# Bash replaces only $2, the end of the word.
	*) COMPREPLY=("${found[@]#"${words[-1]%"$2"}"}") ;;
	esac
}

complete -F _vgpuctl vgpuctl
