package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// These read Linux's /proc. Elsewhere they find nothing, and the figures show as zero.

// tree returns the contender's processes and all their descendants.
func (c contender) tree() (pids []int) {
	for _, p := range c.processes {
		pids = append(pids, p.Tree()...)
	}
	return pids
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// cpu returns the time used so far, with that of ended children.
func (c contender) cpu() (total time.Duration) {
	const tick = 10 * time.Millisecond
	for _, p := range c.processes {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
		if _, rest, ok := strings.Cut(string(text), ") "); ok {
			for _, field := range strings.Fields(rest)[11:15] {
				total += time.Duration(number(field)) * tick
			}
		}
	}
	return total
}

// memory returns resident bytes that no file backs. Mapped packs and programs are the kernel's cache.
func (c contender) memory() (total int64) {
	for _, pid := range c.tree() {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if _, rest, ok := strings.Cut(string(text), "RssAnon:"); ok {
			total += int64(number(strings.Fields(rest)[0])) << 10
		}
	}
	return total
}

// watchMemory samples until the returned function is called, which gives the peak.
func (c contender) watchMemory() (peak func() int64) {
	stop, result := make(chan struct{}), make(chan int64)
	go func() {
		var highest int64
		for tick := time.Tick(5 * time.Millisecond); ; {
			highest = max(highest, c.memory())
			select {
			case <-tick:
			case <-stop:
				result <- highest
				return
			}
		}
	}()
	return func() int64 { close(stop); return <-result }
}
