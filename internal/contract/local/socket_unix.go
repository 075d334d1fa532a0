//go:build linux || darwin

package local

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
)

const socketName = "service.sock"

// Socket returns the path of the service's socket.
func (h Home) Socket() string { return h.Path(socketName) }

func dial(home Home) (net.Conn, error) {
	return atSocket(home, func(path string) (net.Conn, error) { return net.Dial("unix", path) })
}

// Listen opens the service's socket. The caller must be the only service of that home.
func Listen(home Home) (net.Listener, error) {
	return atSocket(home, func(path string) (net.Listener, error) {
		os.Remove(path) // left by the last service
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false) // path may not outlive this call
		if home.Shared() {
			return listener, os.Chmod(path, 0o666) // Peer tells the accounts apart
		}
		return listener, os.Chmod(path, 0o600)
	})
}

// atSocket calls use with a path that fits a socket address, which holds about 100 bytes.
func atSocket[T any](home Home, use func(path string) (T, error)) (none T, _ error) {
	path := home.Socket()
	if len(path) < 104 {
		return use(path)
	}
	if runtime.GOOS != "linux" {
		return none, fmt.Errorf("%s is too long for a socket; set %s to a shorter folder", path, EnvHome)
	}
	dir, err := os.Open(string(home))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}

// Self returns this process's account.
func Self() string { return strconv.Itoa(os.Geteuid()) }

// Peer asks the kernel which account is calling.
func Peer(conn net.Conn) (string, error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return "", err
	}
	var uid int
	controlErr := raw.Control(func(fd uintptr) { uid, err = peerUID(int(fd)) })
	return strconv.Itoa(uid), errors.Join(controlErr, err)
}

// MakeFolder makes a folder, where there is none, that others can at most read.
func MakeFolder(path string, othersRead bool) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if !othersRead {
		return os.MkdirAll(path, 0o700)
	}
	// Each level gets its mode whatever the umask.
	if err := MakeFolder(filepath.Dir(path), true); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}

// CheckWriters reports a file or folder that anyone can change but root and its service, whose account is given.
func CheckWriters(path, service string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	if owner := strconv.Itoa(int(stat.Uid)); owner != service && owner != "0" {
		return Problemf("give it to the service's account",
			"%s belongs to account %s, which could route git elsewhere", path, owner)
	}
	// Many systems give each account a group of its own number, and a umask that lets that group write.
	if mode := info.Mode().Perm(); mode&0o002 != 0 || mode&0o020 != 0 && stat.Gid != stat.Uid {
		return Problemf("run chmod go-w on it",
			"other accounts can write %s, and so could route git elsewhere", path)
	}
	return nil
}
