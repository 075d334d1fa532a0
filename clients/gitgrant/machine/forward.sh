#!/bin/sh
# Written by gitgrant. Under the name of one of git's programs, it runs the one that git would have found.
name=${0##*/}
real=$(GIT_EXEC_PATH=${GITGRANT_OWN_EXEC_PATH-} git --exec-path) || exit
set -f
IFS=:
for dir in "$real" $PATH; do
	if [ -x "$dir/$name" ] && ! [ -e "$dir/gitgrant-forward" ]; then
		exec "$dir/$name" "$@"
	fi
done
echo "git: '${name#git-}' is not a git command. See 'git --help'." >&2
exit 1
