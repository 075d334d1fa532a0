package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

func trusted(sid *windows.SID, service string) bool {
	return sid.String() == service || sid.IsWellKnown(windows.WinLocalSystemSid) || sid.IsWellKnown(windows.WinBuiltinAdministratorsSid)
}

// MakeFolder makes a folder, where there is none, that others can at most read. It inherits nothing: ProgramData lets everyone write.
func MakeFolder(path string, othersRead bool) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	text := "D:P(A;OICI;FA;;;" + Self() + ")(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)"
	if othersRead {
		text += "(A;OICI;FRFX;;;AU)"
	}
	descriptor, err := windows.SecurityDescriptorFromString(text)
	name, nameErr := windows.UTF16PtrFromString(path)
	if err := errors.Join(err, nameErr); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return windows.CreateDirectory(name, &windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{})), SecurityDescriptor: descriptor})
}

const (
	deleteChild = 0x40
	writeRights = windows.FILE_WRITE_DATA | windows.FILE_APPEND_DATA | deleteChild | windows.DELETE |
		windows.WRITE_DAC | windows.WRITE_OWNER | windows.GENERIC_WRITE | windows.GENERIC_ALL
)

// CheckWriters reports a file or folder that anyone can change but the system, its admins and the service, whose account is given.
func CheckWriters(path, service string) error {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION|windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return fmt.Errorf("cannot read who may change %s: %w", path, err)
	}
	owner, _, ownerErr := descriptor.Owner()
	if ownerErr != nil || owner == nil || !trusted(owner, service) {
		return Problemf("remove it, and restart the service",
			"%s belongs to another account, which could route git elsewhere", path)
	}
	acl, _, err := descriptor.DACL()
	open := err != nil || acl == nil
	for i := uint32(0); !open && i < uint32(acl.AceCount); i++ {
		var ace *windows.ACCESS_ALLOWED_ACE
		if err := windows.GetAce(acl, i, &ace); err != nil {
			return err
		}
		sid := (*windows.SID)(unsafe.Pointer(&ace.SidStart))
		open = ace.Header.AceType != windows.ACCESS_DENIED_ACE_TYPE && ace.Mask&writeRights != 0 &&
			!trusted(sid, service) && !sid.IsWellKnown(windows.WinCreatorOwnerSid)
	}
	if open {
		return Problemf("remove it, and restart the service",
			"other accounts can write %s, and so could route git elsewhere", path)
	}
	return nil
}
