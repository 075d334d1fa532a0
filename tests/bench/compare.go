package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gitgrant/gitgrant/tests/stack"
)

// field is a running stack and those who compete on it.
type field struct {
	*bench
	*stack.Stack
	contenders []contender
	upstream   []*stack.Link
}

// compare times every operation in one topology. In "local" each proxy stands
// beside git; in "remote" it stands beside the upstream, across the long link.
func (b *bench) compare(topology string) error {
	chosen := slices.DeleteFunc(slices.Clone(operations), func(op operation) bool {
		return !b.only.MatchString(topology+"/"+op.name) || op.localOnly && topology != "local"
	})
	if len(chosen) == 0 {
		return nil
	}
	options := stack.Options{UpstreamRTT: b.rtt, Prepare: b.addRepos}
	if topology == "remote" {
		options.UpstreamRTT, options.GatewayRTT = 0, b.rtt
	}
	return b.withStack(options, func(s *stack.Stack) (err error) {
		f := &field{bench: b, Stack: s}
		if f.contenders, f.upstream, err = b.contenders(s); err != nil {
			return err
		}
		return f.table(topology, chosen)
	})
}

func (f *field) table(topology string, chosen []operation) error {
	fmt.Printf("\nTopology %s, %s round trip. Ratios are to direct git; lower is better.\n\n", topology, f.rtt)
	header, rule := "| Operation | Direct |", "|---|--:|"
	for _, c := range f.contenders[1:] {
		header, rule = header+" "+c.name+" |", rule+"--:|"
	}
	fmt.Println(header + " Target | gitgrant CPU | Peak memory | Upstream bytes, direct | gitgrant |\n" + rule + "--:|--:|--:|--:|--:|")
	for _, op := range chosen {
		results, err := f.measure(op)
		if err != nil {
			return fmt.Errorf("%s: %w", op.name, err)
		}
		printRow(op, topology, results)
	}
	return nil
}

type result struct {
	walls  []time.Duration
	cpu    time.Duration
	bytes  int64
	memory int64
}

func (r result) median() time.Duration { return slices.Sorted(slices.Values(r.walls))[len(r.walls)/2] }

// warmUps are untimed runs. Memory is sampled in them, since sampling would slow a timed one.
const warmUps = 2

func (f *field) measure(op operation) ([]result, error) {
	for _, link := range f.upstream {
		link.Limit(op.bandwidth)
	}
	results := make([]result, len(f.contenders))
	for run := range warmUps + f.timedRuns(op) {
		for turn := range f.contenders {
			i := (run + turn) % len(f.contenders) // nobody always follows the same one
			if err := f.runOnce(op, f.contenders[i], run, &results[i]); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

func (b *bench) timedRuns(op operation) int {
	if op.slow {
		return min(b.runs, 3)
	}
	return b.runs
}

func (f *field) runOnce(op operation, c contender, run int, r *result) error {
	timed, cleanUp, err := op.prepare(f, c, run)
	if err != nil {
		return err
	}
	defer cleanUp()
	if run < warmUps {
		peak := c.watchMemory()
		err := timed()
		c.settle()
		r.memory = max(r.memory, peak())
		return err
	}
	cpu, bytes, start := c.cpu(), f.upstreamBytes(), time.Now()
	err = timed()
	r.walls = append(r.walls, time.Since(start))
	c.settle()
	r.cpu, r.bytes = r.cpu+c.cpu()-cpu, r.bytes+f.upstreamBytes()-bytes
	return err
}

func (f *field) upstreamBytes() (total int64) {
	for _, link := range f.upstream {
		total += link.Bytes()
	}
	return total
}

func printRow(op operation, topology string, results []result) {
	direct, ours := results[0], results[1]
	runs := len(ours.walls)
	fmt.Printf("| %s | %.3f s |", op.name, direct.median().Seconds())
	for _, r := range results[1:] {
		fmt.Printf(" %.2f |", float64(r.median())/float64(direct.median()))
	}
	target := op.target
	if topology == "remote" {
		target = op.remoteTarget
	}
	fmt.Printf(" %s | %d ms | %s | %s | %s |\n", target, ours.cpu.Milliseconds()/int64(runs), size(ours.memory),
		size(direct.bytes/int64(runs)), size(ours.bytes/int64(runs)))
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
