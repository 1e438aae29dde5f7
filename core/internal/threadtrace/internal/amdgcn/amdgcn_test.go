package amdgcn

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"wavetap/core/internal/coretest"
)

// kindsByName gives the kind of a mnemonic. The first pattern that matches counts.
var kindsByName = []struct {
	pattern *regexp.Regexp
	kind    Kind
}{
	{regexp.MustCompile(`^s_c?branch`), Branch},
	{regexp.MustCompile(`^(s_delay_alu|s_wait_alu|s_singleuse|exp)`), Silent},
	{regexp.MustCompile(`^s_waitcnt`), Waitcnt},
	{regexp.MustCompile(`^s_barrier_wait`), BarrierWait},
	{regexp.MustCompile(`^s_(nop|wait|endpgm|barrier|wakeup|sleep|sendmsg|trap|ttrace|clause|version|icache|` +
		`..cperflevel|set(kill|halt|prio|vskip|_inst))`), Immediate},
	{regexp.MustCompile(`^s_(load|store|buffer|scratch|atomic|atc|dcache|gl1|mem|prefetch)`), SMEM},
	{regexp.MustCompile(`^s_`), SALU},
	{regexp.MustCompile(`^v_`), VALU},
	{regexp.MustCompile(`^l?ds_`), LDS},
	{regexp.MustCompile(`^flat_`), Flat},
	{regexp.MustCompile(`^image_bvh`), BVH},
	{regexp.MustCompile(`^(t?buffer|global|scratch|image)_`), VMEM},
}

// forks matches branches that jump to a register. No compiler emits them.
var forks = regexp.MustCompile(`^s_cbranch_(._fork|join)`)

// randomCode returns an instruction of any format and opcode. It often has an operand that adds a word.
func randomCode(random *rand.Rand, f Family) []byte {
	operands := []uint64{0, 2, 128, 233, 249, 250, 255, 256, 260}
	operand := func() uint64 { return operands[random.IntN(len(operands))] }
	e := encodings[f][random.IntN(len(encodings[f]))]
	word := random.Uint64() & 0xffff_c000
	if e.opcode.bits > 0 {
		word = random.Uint64() & (1<<e.opcode.bits - 1) << e.opcode.shift
	}
	if random.IntN(4) > 0 {
		word |= operand() << []int{0, 8, 32, 41, 50}[random.IntN(5)]
	}
	word = word&^uint64(e.mask) | uint64(e.match)
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, word), 0x12345678)
}

func TestAgainstLLVM(t *testing.T) {
	assembler, err := exec.LookPath("llvm-mc-19")
	coretest.Require(t, err == nil, "llvm-mc-19 is not installed")
	encoded := regexp.MustCompile(`(?m)^\s*(\w+).*; encoding: \[(.*)\]`)
	for target, family := range map[string]Family{"gfx90a": 9, "gfx942": 9, "gfx1151": 11, "gfx1201": 12} {
		var input strings.Builder
		random := rand.New(rand.NewPCG(1, 2))
		for range 20000 {
			fmt.Fprintf(&input, "[% #x]\n", randomCode(random, family))
		}
		command := exec.Command(assembler, "-triple=amdgcn", "-mcpu="+target, "-disassemble", "-show-encoding")
		command.Stdin = strings.NewReader(input.String())
		output, _ := command.Output() // llvm-mc fails, because many of the inputs are no instruction.

		seen, wrong := map[string]bool{}, map[string]bool{}
		for _, m := range encoded.FindAllStringSubmatch(string(output), -1) {
			name := m[1]
			code, err := hex.DecodeString(strings.NewReplacer("0x", "", ",", "").Replace(m[2]))
			if err != nil || forks.MatchString(name) || strings.Contains(m[0], "nvalid") {
				continue
			}
			want := Instruction{Size: uint8(len(code))}
			want.Load = strings.Contains(name, "_load_") && !strings.Contains(name, "scratch")
			for _, k := range kindsByName {
				if want.Kind == Invalid && k.pattern.MatchString(name) {
					want.Kind = k.kind
				}
			}
			got := family.Decode(append(code, 0, 0, 0, 0))
			got.Distance, seen[name] = 0, true
			if got != want && !wrong[name] {
				wrong[name] = true
				t.Errorf("%s: %s: got %+v, want %+v", target, m[0], got, want)
			}
		}
		if len(seen) < 500 {
			t.Errorf("%s: only %d mnemonics came up", target, len(seen))
		}
	}
}
