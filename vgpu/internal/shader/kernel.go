package shader

// Kernel is a dispatch in progress.
type Kernel struct{}

// Start reads the kernel descriptor and prepares the dispatch. The error is a *Fault.
func Start(_ Launch, _ Memory) (*Kernel, error) { return &Kernel{}, nil }

// Run executes about budget wave instructions. The error is a *Fault.
func (k *Kernel) Run(_ int) (done bool, err error) {
	return false, &Fault{Kind: IllegalInstruction, Reason: "no instruction is modelled"}
}
