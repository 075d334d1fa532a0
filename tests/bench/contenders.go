package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/gitgrant/gitgrant/tests/stack"
)

// contender is one way for git to reach the stand-in.
type contender struct {
	name      string
	env       stack.Env
	base      string
	processes []*stack.Process // whose CPU and memory it costs
}

func (c contender) url(repo string) string { return c.base + "/" + repo + ".git" }

// ownRepo is the contender's copy for pushes, so that none has to catch up with another's.
func (c contender) ownRepo() string { return "acme/push-" + c.name }

const proxyCaddyfile = `{
	admin off
	persist_config off
	auto_https off
	default_bind 127.0.0.1
}
http://%[1]s {
	reverse_proxy https://%[2]s {
		header_up Authorization "Basic %[3]s"
		flush_interval -1
		transport http {
			tls_trust_pool file ca.pem
		}
	}
}
`

const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path nginx-temp;
	proxy_temp_path nginx-temp;
	fastcgi_temp_path nginx-temp;
	uwsgi_temp_path nginx-temp;
	scgi_temp_path nginx-temp;
	upstream forge { server %[2]s; keepalive 32; keepalive_timeout 1h; }
	server {
		listen %[1]s;
		client_max_body_size 0;
		location / {
			proxy_pass https://forge;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_set_header Authorization "Basic %[3]s";
			proxy_buffering off;
			proxy_request_buffering off;
			proxy_buffer_size 64k;
			proxy_buffers 8 64k;
			proxy_ssl_protocols TLSv1.2 TLSv1.3;
			proxy_read_timeout 1h;
		}
	}
}
`

// contenders returns direct git first and gitgrant second. It also returns every link to the stand-in.
func (b *bench) contenders(s *stack.Stack) (all []contender, upstream []*stack.Link, _ error) {
	direct, err := s.NewLink(s.GitAddr, b.rtt)
	if err != nil {
		return nil, nil, err
	}
	all = []contender{{name: "direct", env: s.Direct, base: "https://" + direct.Addr()}, governed(s)}
	if err := s.StoreCredential(all[0].base); err != nil {
		return nil, nil, err
	}
	for _, proxy := range []struct {
		name, config string
		args         []string
	}{
		{"caddy", proxyCaddyfile, []string{"run", "--adapter", "caddyfile", "--config"}},
		{"nginx", nginxConfig, []string{"-p", s.Dir, "-e", "stderr", "-c"}},
	} {
		if _, err := exec.LookPath(proxy.name); b.fast || proxy.name == "nginx" && err != nil {
			continue
		}
		c, err := b.startProxy(s, proxy.name, proxy.config, proxy.args)
		if err != nil {
			return all, nil, err
		}
		all = append(all, c)
	}
	return all, []*stack.Link{direct, s.Upstream}, nil
}

func governed(s *stack.Stack) contender {
	return contender{"gitgrant", s.Agent, s.GitURL, []*stack.Process{s.Gateway.Process, s.Service}}
}

// startProxy runs a proxy that adds the credential and checks nothing. Git speaks plain HTTP to it.
func (b *bench) startProxy(s *stack.Stack, name, config string, args []string) (contender, error) {
	addr, err := stack.FreeAddr()
	if err != nil {
		return contender{}, err
	}
	basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + s.GitHub.UserToken))
	path := s.Path(name + ".conf")
	if err := os.WriteFile(path, fmt.Appendf(nil, config, addr, s.Upstream.Addr(), basic), 0o600); err != nil {
		return contender{}, err
	}
	process, err := s.StartProcess(s.Base.Command(b.ctx, s.Dir, name, append(args, path)...), s.Path(name+".log"), stack.Listens(addr))
	if err == nil && s.GatewayRTT > 0 {
		var link *stack.Link
		if link, err = s.NewLink(addr, s.GatewayRTT); err == nil {
			addr = link.Addr()
		}
	}
	return contender{name, s.Base, "http://" + addr, []*stack.Process{process}}, err
}

// settle waits for work that goes on after git has ended, so that it counts as cost and slows nobody else.
func (c contender) settle() {
	for quiet := 0; quiet < 3 && len(c.processes) > 0; quiet++ {
		time.Sleep(15 * time.Millisecond)
		if len(c.tree()) > len(c.processes) {
			quiet = 0
		}
	}
}
