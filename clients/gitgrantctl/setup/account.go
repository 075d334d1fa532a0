package setup

import (
	"fmt"
	"os"
	"os/user"
	"strconv"

	"github.com/gitgrant/gitgrant/internal/contract/local"
)

// What the gitgrant-gateway package provides.
const (
	systemAccount = "gitgrant-gateway"
	systemDir     = "/etc/gitgrant"
	systemDataDir = "/var/lib/gitgrant-gateway"
)

// account is the one that will run the gateway, where that is not the caller's.
type account struct{ uid, gid int }

func lookUpAccount(name string) (*account, error) {
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("only root can give the gateway's files to the account %s; run this with sudo", name)
	}
	found, err := user.Lookup(name)
	if err != nil {
		return nil, fmt.Errorf("there is no account %s; install the gitgrant-gateway package, which makes it", name)
	}
	if name == os.Getenv("SUDO_USER") || found.Uid == "0" {
		return nil, fmt.Errorf("the gateway needs an account that nobody works in, so not %s", name)
	}
	uid, err := strconv.Atoi(found.Uid)
	if err != nil {
		return nil, err
	}
	gid, err := strconv.Atoi(found.Gid)
	return &account{uid, gid}, err
}

// makeFolders makes the folder of the config, which the account can only read, and that of its data.
func (o Options) makeFolders() error {
	if err := os.MkdirAll(o.Dir, 0o755); err != nil {
		return err
	}
	// Whoever can write this folder can replace the policy.
	if o.account != nil && local.CheckWriters(o.Dir, strconv.Itoa(o.account.uid)) != nil {
		return fmt.Errorf("another account can write %s; choose a folder of root's with --dir", o.Dir)
	}
	if err := os.MkdirAll(o.DataDir, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(o.DataDir, 0o700); err != nil || o.account == nil {
		return err
	}
	return os.Chown(o.DataDir, o.account.uid, o.account.gid)
}

// handOver makes a file that only its writer can read the account's alone.
func (o Options) handOver(path string) error {
	if o.account == nil {
		return nil
	}
	return os.Chown(path, o.account.uid, o.account.gid)
}
