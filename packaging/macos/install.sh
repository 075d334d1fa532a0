#!/bin/sh
# Installs or upgrades gitgrant and its service. With "uninstall", removes both and keeps the enrolments.
set -eu
cd "$(dirname "$0")"
[ "$(id -u)" = 0 ] || { echo "Run this with sudo." >&2; exit 1; }
programs="gitgrant gitgrantctl git-remote-gitgrant"
plist=/Library/LaunchDaemons/gitgrant.plist
# The service has a copy of its own, since /usr/local may belong to the agent's account.
service=/Library/PrivilegedHelperTools/gitgrant

launchctl bootout system/gitgrant 2>/dev/null || true
if [ "${1-}" = uninstall ]; then
	for program in $programs; do rm -f "/usr/local/bin/$program"; done
	for page in man1/*; do rm -f "/usr/local/share/man/$page"; done
	rm -f $plist $service
	exit
fi

if ! id _gitgrant >/dev/null 2>&1; then
	number=450
	while id $number >/dev/null 2>&1; do number=$((number + 1)); done
	for field in "UniqueID $number" "PrimaryGroupID 1" "UserShell /usr/bin/false" "NFSHomeDirectory /var/empty" "IsHidden 1"; do
		dscl . -create /Users/_gitgrant "${field% *}" "${field#* }"
	done
fi
mkdir -p /usr/local/bin /usr/local/share/man/man1 "${service%/*}"
for program in $programs; do install -m 755 "$program" /usr/local/bin; done
install -m 644 man1/* /usr/local/share/man/man1
install -o root -g wheel -m 755 gitgrant $service
install -d -o _gitgrant -m 755 "/Library/Application Support/gitgrant"
install -o root -g wheel -m 644 gitgrant.plist $plist
launchctl bootstrap system $plist
echo "Installed. Next, as yourself: gitgrant enroll URL"
