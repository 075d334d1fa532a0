package background

import (
	"io"
	"strings"
	"testing"
)

func TestUnitKeepsValuesText(t *testing.T) {
	t.Setenv("GITGRANT_HOME", "/a b/%h\nExecStartPre=x")
	job := Job{Name: "gitgrant", Args: []string{"--home", `/$HOME/"%h"`}, LockFile: "/a/service.lock"}
	text, err := io.ReadAll(job.unit("/opt/git grant"))
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		`ExecStart="/opt/git grant" "--home" "/$$HOME/\"%%h\""`,
		`Environment="GITGRANT_HOME=/a b/%%h\nExecStartPre=x"`,
		"[Install]\nWantedBy=default.target",
	} {
		if !strings.Contains(string(text), "\n"+line+"\n") {
			t.Errorf("want %s in:\n%s", line, text)
		}
	}
}
