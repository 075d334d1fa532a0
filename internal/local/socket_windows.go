package local

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os/user"
	"strings"

	"github.com/Microsoft/go-winio"
)

func pipeName(home string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(home)))
	return fmt.Sprintf(`\\.\pipe\gitgrant-%x`, sum[:8])
}

func dial(home string) (net.Conn, error) { return winio.DialPipe(pipeName(home), nil) }

// Listen opens the service's named pipe for the current account alone.
func Listen(home string) (net.Listener, error) {
	account, err := user.Current()
	if err != nil {
		return nil, err
	}
	return winio.ListenPipe(pipeName(home), &winio.PipeConfig{
		SecurityDescriptor: "D:P(A;;GA;;;" + account.Uid + ")",
		MessageMode:        true, // needed for CloseWrite
		InputBufferSize:    64 << 10,
		OutputBufferSize:   64 << 10,
	})
}

// CheckPeer has nothing left to check: the kernel applied the pipe's access list.
func CheckPeer(net.Conn) error { return nil }
