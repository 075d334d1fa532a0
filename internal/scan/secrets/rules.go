package secrets

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"

	"github.com/gitgrant/gitgrant/internal/scan/secrets/dfa"
)

// stockConfig is what is used of gitleaks' default configuration.
type stockConfig struct {
	Allowlist stockAllowlist
	Rules     []stockRule
}

type stockRule struct {
	ID, Regex, Path string
	SecretGroup     int
	Entropy         float64
	Keywords        []string
	Allowlists      []stockAllowlist
}

type stockAllowlist struct {
	Condition, RegexTarget    string
	Paths, Regexes, Stopwords []string
}

// rule is one of gitleaks' default rules. Most are tried exactly where a match could start. The few that
// can start with anything, or run on for lines, are tried on a window around each of their keywords.
type rule struct {
	id    string
	index int
	path  *regexp.Regexp // where set, the only files that the rule is for
	// trigger says where to try the rule. It is nil where the file's name alone is the finding.
	trigger *dfa.DFA
	// inWindow is set where the trigger is only a keyword. The window has so many lines before and after it.
	inWindow           *dfa.DFA
	linesBack, linesOn int

	// needsWord, where set, must match somewhere in the chunk.
	needsWord   *dfa.DFA
	regex       *regexp.Regexp
	secretGroup int
	entropy     float64 // that a secret must exceed
	harmless    []allowlist
}

// allowlist holds exceptions that judge the match itself. Those that go by a
// file's name or the rest of the line are left out: with them a push could exempt its own secret.
type allowlist struct {
	wholeMatch bool // and not only the secret
	regexes    []*regexp.Regexp
	stopwords  *dictionary
}

type ruleSet struct {
	rules   []*rule
	starts  startIndex
	generic *rule
}

const (
	genericRule    = "generic-api-key"
	privateKeyRule = "private-key"
	facebookRule   = "facebook-access-token"
	kubernetesRule = "kubernetes-secret-yaml"

	// leadIn starts gitleaks' rules on assignments. It changes no verdict, and would hide where a match starts.
	leadIn = `[\w.-]{0,50}?`
	// quoteOrSpace ends most of its rules, so they miss a key in a URL, a file's name, XML or a call.
	quoteOrSpace = `(?:[\x60'"\s;]|\\[nr]|$)`
	anyEnd       = `(?:\W|$)`
)

// weakPrefixes names the rules whose keys start like ordinary code or base64, and so must stand alone.
var weakPrefixes = []string{
	"aws-amazon-bedrock-api-key-long-lived", facebookRule, "facebook-page-access-token",
	"sourcegraph-access-token", "square-access-token", "vault-service-token",
}

// strongPrefixes holds the unmistakable kinds of key among rules that also match weaker ones.
var strongPrefixes = map[string]string{
	"atlassian-api-token":      `ATATT3[\w=-]{186}`,
	"sourcegraph-access-token": `sgp_(?:(?:[[:xdigit:]]{16}|local)_)?[[:xdigit:]]{40}`,
	"square-access-token":      `sq0atp-[\w-]{22,60}`,
	"vault-service-token":      `hvs\.[\w-]{90,120}`,
}

var loadRules = sync.OnceValues(func() (*ruleSet, error) {
	var stock stockConfig
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &stock); err != nil {
		return nil, fmt.Errorf("read gitleaks' rules: %w", err)
	}
	global, err := compileAllowlists([]stockAllowlist{stock.Allowlist})
	if err != nil {
		return nil, fmt.Errorf("read gitleaks' exceptions: %w", err)
	}
	set := new(ruleSet)
	configs := stock.Rules
	for _, config := range stock.Rules {
		if key, has := strongPrefixes[config.ID]; has {
			config.Regex = `\b(` + key + `)` + anyEnd
			configs = append(configs, config)
		}
	}
	for index, config := range configs {
		r, starts, err := compileRule(config)
		if err != nil {
			return nil, fmt.Errorf("read gitleaks' rule %s: %w", config.ID, err)
		}
		r.index, r.harmless = index, append(r.harmless, global...)
		set.rules = append(set.rules, r)
		set.starts.add(r, starts)
		if r.id == genericRule {
			set.generic = r
		}
	}
	return set, nil
})

// Load prepares the rules ahead of the first scan.
func Load() error {
	_, err := loadRules()
	return err
}

// compileRule also returns the texts with which its trigger can start.
func compileRule(config stockRule) (r *rule, starts []string, err error) {
	r = &rule{id: config.ID, secretGroup: config.SecretGroup, entropy: config.Entropy}
	if config.Path != "" {
		if r.path, err = regexp.Compile(config.Path); err != nil {
			return nil, nil, err
		}
	}
	if config.Regex == "" {
		return r, nil, nil
	}
	if r.harmless, err = compileAllowlists(config.Allowlists); err != nil {
		return nil, nil, err
	}
	expr := strings.ReplaceAll(config.Regex, leadIn, "")
	if expr == config.Regex && !slices.Contains(weakPrefixes, r.id) {
		expr = strings.ReplaceAll(expr, quoteOrSpace, anyEnd)
	}
	if r.trigger, err = dfa.AtStart(expr); err != nil {
		return nil, nil, err
	}
	starts, few := r.trigger.Starts(printable, maxStarts)
	if few && !strings.Contains(expr, ".*") && r.id != kubernetesRule {
		r.regex, err = regexp.Compile(`\A(?:` + expr + `)`)
		return r, starts, err
	}
	if err := r.useWindows(expr, config.Keywords); err != nil {
		return nil, nil, err
	}
	starts, _ = r.trigger.Starts(printable, len(printable)*maxStarts)
	return r, starts, nil
}

func (r *rule) useWindows(expr string, keywords []string) (err error) {
	var quoted []string
	for _, keyword := range keywords {
		quoted = append(quoted, regexp.QuoteMeta(keyword))
	}
	trigger := strings.Join(quoted, "|")
	r.linesBack, r.linesOn = 1, 1
	switch {
	case r.id == kubernetesRule: // its keyword, "secret", is all over ordinary manifests
		trigger, r.linesBack, r.linesOn = `kind:[ \t]*["']?secret`, 40, 40
	case r.id == facebookRule: // its keyword may be anywhere in the file
		if r.needsWord, err = dfa.Anywhere("(?i)" + trigger); err != nil {
			return err
		}
		trigger = `[|%][\w-]{27}`
	case strings.Contains(expr, ".*"): // a command and the lines that continue it
		r.linesBack, r.linesOn = 0, 10
	}
	if r.trigger, err = dfa.AtStart("(?i)" + trigger); err != nil {
		return err
	}
	if r.inWindow, err = dfa.Anywhere(expr); err != nil {
		return err
	}
	r.regex, err = regexp.Compile(expr)
	return err
}

func compileAllowlists(configs []stockAllowlist) (lists []allowlist, _ error) {
	for _, config := range configs {
		needsPath := config.Condition == "AND" && len(config.Paths) > 0
		if needsPath || config.RegexTarget == "line" {
			continue
		}
		list := allowlist{wholeMatch: config.RegexTarget == "match", stopwords: newDictionary(config.Stopwords)}
		for _, expr := range config.Regexes {
			regex, err := regexp.Compile(expr)
			if err != nil {
				return nil, err
			}
			list.regexes = append(list.regexes, regex)
		}
		lists = append(lists, list)
	}
	return lists, nil
}

// accepts reports whether what the rule has matched is a secret, by its entropy and the exceptions.
func (r *rule) accepts(match, secret []byte) bool {
	if entropy(secret) <= r.entropy && r.entropy > 0 {
		return false
	}
	lower := bytes.ToLower(secret)
	if slices.ContainsFunc(r.harmless, func(list allowlist) bool { return list.stopwords.anyIn(lower) }) {
		return false
	}
	return !slices.ContainsFunc(r.harmless, func(list allowlist) bool {
		if list.wholeMatch {
			return list.matches(match)
		}
		return list.matches(secret)
	})
}

func (list allowlist) matches(text []byte) bool {
	return slices.ContainsFunc(list.regexes, func(regex *regexp.Regexp) bool { return regex.Match(text) })
}

var nLogN = func() (table [256]float64) {
	for n := 1; n < len(table); n++ {
		table[n] = float64(n) * math.Log2(float64(n))
	}
	return table
}()

// entropy returns Shannon's entropy in bits for each byte.
func entropy(text []byte) float64 {
	var counts [256]int32
	for _, b := range text {
		counts[b]++
	}
	sum := 0.0
	for _, b := range text {
		if n := int(counts[b]); n < len(nLogN) {
			sum += nLogN[n]
		} else {
			sum += float64(n) * math.Log2(float64(n))
		}
		counts[b] = 0
	}
	return math.Log2(float64(len(text))) - sum/float64(len(text))
}
