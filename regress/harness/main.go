package harness

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
)

// Process is the T of a whole program: a failure cleans up and exits.
type Process struct {
	mu       sync.Mutex
	cleanups []func()
}

// Helper does nothing.
func (*Process) Helper() {}

// Errorf prints to standard error.
func (*Process) Errorf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// FailNow exits with status 1.
func (p *Process) FailNow() {
	p.Close()
	os.Exit(1)
}

// Cleanup registers a function for Close to call.
func (p *Process) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

// Close calls the registered functions, last first.
func (p *Process) Close() {
	p.mu.Lock()
	cleanups := p.cleanups
	p.cleanups = nil
	p.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}

var shared func() *Cluster

// Main is the TestMain of a package whose tests call NewDatabase. They share one
// cluster with these settings, started on first use.
func Main(m *testing.M, settings ...string) {
	var process Process
	defer process.Close()
	shared = sync.OnceValue(func() *Cluster { return Start(&process, settings...) })
	m.Run()
}

// NewDatabase is Cluster.NewDatabase in the package's shared cluster. A test that
// restarts the server or changes its settings uses Start instead.
func NewDatabase(t T) *Conn {
	t.Helper()
	return shared().NewDatabase(t)
}
