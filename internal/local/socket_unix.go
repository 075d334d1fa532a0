//go:build linux || darwin

package local

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

const socketName = "service.sock"

func dial(home string) (net.Conn, error) {
	return atSocket(home, func(path string) (net.Conn, error) { return net.Dial("unix", path) })
}

// Listen opens the service's socket. The caller must be the only service of that home.
func Listen(home string) (net.Listener, error) {
	return atSocket(home, func(path string) (net.Listener, error) {
		os.Remove(path) // left by the last service
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false) // path may not outlive this call
		return listener, os.Chmod(path, 0o600)
	})
}

// atSocket calls use with a path that fits a socket address, which holds about 100 bytes.
func atSocket[T any](home string, use func(path string) (T, error)) (none T, _ error) {
	path := filepath.Join(home, socketName)
	if len(path) < 104 {
		return use(path)
	}
	if runtime.GOOS != "linux" {
		return none, fmt.Errorf("%s is too long for a socket; set %s to a shorter folder", path, EnvHome)
	}
	dir, err := os.Open(home)
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}

// CheckPeer asks the kernel who is calling, and admits only the service's own account.
func CheckPeer(conn net.Conn) error {
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return errors.New("the caller is not local")
	}
	raw, err := unixConn.SyscallConn()
	if err != nil {
		return err
	}
	var uid int
	if controlErr := raw.Control(func(fd uintptr) { uid, err = peerUID(int(fd)) }); controlErr != nil || err != nil {
		return errors.Join(controlErr, err)
	}
	if uid != os.Geteuid() {
		return fmt.Errorf("this gitgrant service belongs to another account; enrol account %d and start its own", uid)
	}
	return nil
}
