package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"
)

// Socket returns the name of the service's pipe.
func (h Home) Socket() string {
	sum := sha256.Sum256([]byte(strings.ToLower(string(h))))
	return fmt.Sprintf(`\\.\pipe\gitgrant-%x`, sum[:8])
}

// pipeAccess leaves out the right to append, which on a pipe means to serve it.
const pipeAccess = windows.FILE_GENERIC_READ | windows.FILE_WRITE_DATA | windows.FILE_WRITE_ATTRIBUTES

func handleOf(conn net.Conn) windows.Handle {
	return windows.Handle(conn.(interface{ Fd() uintptr }).Fd())
}

// dial lets the service learn the caller's account, but not act as it. Anyone can make a pipe of any name, so its owner is checked.
func dial(home Home) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	conn, err := winio.DialPipeAccessImpLevel(ctx, home.Socket(), pipeAccess, winio.PipeImpLevelIdentification)
	if err != nil {
		return nil, err
	}
	var owner *windows.SID
	descriptor, err := windows.GetSecurityInfo(handleOf(conn), windows.SE_KERNEL_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err == nil {
		owner, _, err = descriptor.Owner()
	}
	const servicePrefix = "S-1-5-80-" // only an admin can create a service
	if err != nil || owner == nil || !trusted(owner, Self()) && !strings.HasPrefix(owner.String(), servicePrefix) {
		conn.Close()
		return nil, errImpostor
	}
	return conn, nil
}

// Listen opens the service's named pipe.
func Listen(home Home) (net.Listener, error) {
	descriptor := "O:" + Self() + "D:P(A;;GA;;;" + Self() + ")"
	if home.Shared() {
		descriptor += fmt.Sprintf("(A;;%#x;;;AU)", pipeAccess) // Peer tells the accounts apart
	}
	return winio.ListenPipe(home.Socket(), &winio.PipeConfig{
		SecurityDescriptor: descriptor,
		MessageMode:        true, // needed for CloseWrite
		InputBufferSize:    64 << 10,
		OutputBufferSize:   64 << 10,
	})
}

// Self returns this process's account.
func Self() string {
	account, _ := accountOf(windows.GetCurrentProcessToken()) // a process can always read its own token
	return account
}

func accountOf(token windows.Token) (string, error) {
	user, err := token.GetTokenUser()
	if err != nil {
		return "", err
	}
	return user.User.Sid.String(), nil
}

var impersonate = windows.NewLazySystemDLL("advapi32.dll").NewProc("ImpersonateNamedPipeClient")

// Peer asks the kernel which account is calling. Something must have been read from the pipe.
func Peer(conn net.Conn) (account string, err error) {
	var asking sync.WaitGroup
	asking.Go(func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with its borrowed identity
		var token windows.Token
		if ok, _, callErr := impersonate.Call(uintptr(handleOf(conn))); ok == 0 {
			err = callErr
		} else if err = windows.OpenThreadToken(windows.CurrentThread(), windows.TOKEN_QUERY, true, &token); err == nil {
			account, err = accountOf(token)
			token.Close()
		}
		revertErr := windows.RevertToSelf()
		err = errors.Join(err, revertErr)
	})
	asking.Wait()
	return account, err
}
