package machine

import (
	"fmt"
	"strings"

	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Script returns commands that set the variables in a shell. Each value stays text.
func Script(shell string, variables []Variable) (string, error) {
	var line string
	var quote func(string) string
	switch shell {
	case "sh", "bash", "zsh":
		line, quote = "export %s=%s\n", safetext.ShellWord
	case "fish":
		line, quote = "set -gx %s '%s'\n", strings.NewReplacer(`'`, `\'`, `\`, `\\`).Replace
	case "powershell", "pwsh":
		// PowerShell takes typographic quotes for quotes too.
		line = "$env:%s = '%s'\n"
		quote = strings.NewReplacer(`'`, `''`, `‘`, `‘‘`, `’`, `’’`, `‚`, `‚‚`, `‛`, `‛‛`).Replace
	default:
		return "", fmt.Errorf("unknown shell %q; use sh, fish or powershell", shell)
	}
	var script strings.Builder
	for _, v := range variables {
		fmt.Fprintf(&script, line, v.Name, quote(v.Value))
	}
	return script.String(), nil
}
