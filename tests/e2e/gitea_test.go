package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gitgrant/gitgrant/tests/stack"
)

const giteaConfig = `RUN_MODE = prod
[server]
HTTP_ADDR = %s
HTTP_PORT = %s
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[repository]
ROOT = repos
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// useGitea puts a real Gitea, with copies of the demo's repositories, in the stand-in's place.
func useGitea(t testing.TB, s *stack.Stack) {
	gitea, dir := need(t, "gitea"), shortDir(t)
	addr, err := stack.FreeAddr()
	must(t, err)
	host, port, _ := net.SplitHostPort(addr)
	write(t, dir+"/app.ini", fmt.Sprintf(giteaConfig, host, port))
	var account *syscall.Credential
	if os.Geteuid() == 0 { // Gitea refuses root
		account = &syscall.Credential{Uid: 65534, Gid: 65534}
		must(t, os.Chown(dir, 65534, 65534))
		must(t, os.Chown(dir+"/app.ini", 65534, 65534))
		write(t, s.Path("agent.gitconfig"), read(t, s.Path("agent.gitconfig"))+"[safe]\ndirectory = *\n")
	}
	command := func(args ...string) *exec.Cmd {
		cmd := stack.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}.Command(context.Background(), dir, gitea, append([]string{"--work-path", dir, "--config", dir + "/app.ini"}, args...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account}
		return cmd
	}
	_, err = s.StartProcess(command("web"), s.Path("gitea.log"), stack.Listens(addr))
	must(t, err)
	created, err := stack.Output(command("admin", "user", "create", "--username", "acme", "--email", "acme@example.com", "--random-password", "--must-change-password=false", "--access-token"))
	must(t, err)
	token := regexp.MustCompile(`[0-9a-f]{40}`).FindString(created)

	url, names := "http://"+addr, []string{"acme/pay-api", "acme/pay-web", "acme/site", "acme/payroll"}
	s.GitHub.UserToken = token
	must(t, s.StoreCredential(url))
	for _, name := range names {
		resp, err := s.HTTP.Post("http://acme:"+token+"@"+addr+"/api/v1/user/repos", "application/json", strings.NewReader(`{"private":true,"name":"`+path.Base(name)+`"}`))
		must(t, err)
		must(t, resp.Body.Close())
		_, err = s.Direct.Run(s.RepoDir(name), "git", "push", url+"/"+name+".git", "main")
		must(t, err)
	}
	s.GitURL, s.GitHub.Root, s.Base = url, dir+"/repos", s.Base.With("DEMO_GIT="+url)
	s.Gateway.Upstream, s.Gateway.Credential = url, "token {\nsecret "+token+"\nrepos "+strings.Join(names, " ")+"\n}"
}
