package machine

import (
	"fmt"
	"strings"
)

// Script returns commands that set the variables in a shell. Each value stays text.
func Script(shell string, variables []Variable) (string, error) {
	var line string
	var quote *strings.Replacer
	switch shell {
	case "sh", "bash", "zsh":
		line, quote = "export %s='%s'\n", strings.NewReplacer(`'`, `'\''`)
	case "fish":
		line, quote = "set -gx %s '%s'\n", strings.NewReplacer(`'`, `\'`, `\`, `\\`)
	case "powershell", "pwsh":
		// PowerShell takes typographic quotes for quotes too.
		line, quote = "$env:%s = '%s'\n", strings.NewReplacer(`'`, `''`, `‘`, `‘‘`, `’`, `’’`, `‚`, `‚‚`, `‛`, `‛‛`)
	default:
		return "", fmt.Errorf("unknown shell %q; use sh, fish or powershell", shell)
	}
	var script strings.Builder
	for _, v := range variables {
		fmt.Fprintf(&script, line, v.Name, quote.Replace(v.Value))
	}
	return script.String(), nil
}
