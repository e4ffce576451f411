// Package cpu measures how busy the processors available to the server are.
package cpu

import (
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Usage describes the time between two samples.
type Usage struct {
	// Cores is the cgroup's quota, or else the processors that the server may run on.
	Cores float64
	// Used is how many of them were busy, and Ours how many with the given processes or this one.
	Used, Ours float64
}

// Percent is the share of the capacity that was used.
func (u Usage) Percent() float64 {
	if u.Cores == 0 {
		return 0
	}
	return min(100*u.Used/u.Cores, 100)
}

// Meter takes samples. Where there is no /proc, they show no use.
type Meter struct {
	at        time.Time
	total     reading
	processes map[int]float64
}

// reading is a capacity, and the seconds of it used since some fixed time.
type reading struct{ cores, seconds float64 }

// Sample returns the usage since the last call.
func (m *Meter) Sample(now time.Time, pids []int) Usage {
	previous := *m
	*m = Meter{at: now, total: readMachine(), processes: readProcesses(append(pids, os.Getpid()))}
	if quota, ok := readCgroup(cgroupRoot, ownCgroup()); ok && quota.cores <= m.total.cores {
		m.total = quota
	}

	usage := Usage{Cores: m.total.cores}
	elapsed := now.Sub(previous.at).Seconds()
	if previous.total.cores != m.total.cores || elapsed <= 0 {
		return usage
	}
	usage.Used = max(m.total.seconds-previous.total.seconds, 0) / elapsed
	for pid, seconds := range m.processes {
		usage.Ours += (seconds - previous.processes[pid]) / elapsed
	}
	return usage
}

func readMachine() reading {
	var r reading
	var allowed unix.CPUSet
	fs, err := procfs.NewDefaultFS()
	if err != nil || unix.SchedGetaffinity(0, &allowed) != nil {
		return r
	}
	stat, _ := fs.Stat() // lists no processors on failure
	for id, c := range stat.CPU {
		if allowed.IsSet(int(id)) {
			r.cores++
			r.seconds += c.User + c.Nice + c.System + c.IRQ + c.SoftIRQ + c.Steal
		}
	}
	return r
}

func readProcesses(pids []int) map[int]float64 {
	seconds := make(map[int]float64, len(pids))
	for _, pid := range pids {
		if process, err := procfs.NewProc(pid); err == nil {
			if stat, err := process.Stat(); err == nil {
				seconds[pid] = stat.CPUTime()
			}
		}
	}
	return seconds
}
