package isa_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"wavetap/vgpu/internal/isa"
	"wavetap/vgpu/internal/vgputest"
)

func TestMain(m *testing.M) { vgputest.Main(m) }

// forms are the encodings: their fixed bits, where the opcode is and how many
// there may be, and the bits to fill at random.
var forms = []struct {
	fixed        uint64
	shift, count uint
	fields       uint64
}{
	{0xbe800000, 8, 64, 0xffffffff_007f00ff},            // SOP1
	{0x80000000, 23, 96, 0xffffffff_007fffff},           // SOP2
	{0xbf000000, 16, 32, 0xffffffff_0000ffff},           // SOPC
	{0xb0000000, 23, 29, 0xffffffff_007fffff},           // SOPK
	{0xbf800000, 16, 32, 0xffff},                        // SOPP
	{0xc0000000, 18, 256, 0xfe1fffff_00035fff},          // SMEM
	{0x7e000000, 9, 128, 0xffffffff_01fe01ff},           // VOP1
	{0x7e000100, 9, 128, 0x01fe00ff},                    //   of a VGPR
	{0x00000000, 25, 62, 0xffffffff_01ffffff},           // VOP2
	{0x7c000000, 17, 256, 0xffffffff_0001ffff},          // VOPC
	{0x7e0000f9, 9, 128, 0x00bfffff_01fe0000},           // VOP1 with SDWA
	{0x000000f9, 25, 62, 0xbfbfffff_01fffe00},           // VOP2 with SDWA
	{0x7c0000f9, 17, 256, 0xbfbfffff_0001fe00},          // VOPC with SDWA
	{0x7e0000fa, 9, 128, 0xff39ffff_01fe0000},           // VOP1 with DPP
	{0x000000fa, 25, 62, 0xfff9ffff_01fffe00},           // VOP2 with DPP
	{0xd0000000, 16, 896, 0xffffffff_0000ffff},          // VOP3
	{0x00000100_d0000000, 16, 896, 0x0003feff_000000ff}, //   of a VGPR
	{0x04020100_d0000000, 16, 896, 0x03fdfeff_000000ff}, //   of three
	{0x18000100_d3804000, 16, 128, 0xe7fffeff_0000bfff}, // VOP3P
	{0x04020100_d3800000, 16, 128, 0xfbfdfeff_0000ffff}, //   of VGPRs, as MFMA
	{0xd8000000, 17, 256, 0xffffffff_0200ffff},          // DS
	{0xd8010000, 17, 256, 0xff_0000ffff},                //   of GDS
	{0xdc000000, 18, 128, 0xff80ffff_02030fff},          // FLAT
	{0xdc008000, 18, 128, 0xffffffff_02031fff},          // GLOBAL
	{0x007f0000_dc008000, 18, 128, 0xff80ffff_02031fff}, //   without SADDR
	{0xdc004000, 18, 128, 0xffffffff_02033fff},          // SCRATCH
	{0x007f0000_dc004000, 18, 128, 0xff80ffff_02033fff}, //   without SADDR
	{0xe0000000, 18, 128, 0xff9fffff_0002ffff},          // MUBUF
}

// samples returns, for every opcode number of every form, one instruction with
// empty fields and several with random ones. Those are sparse, because LLVM
// refuses bits in the fields that an opcode does not use.
func samples() (codes []uint64) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, form := range forms {
		for number := range uint64(form.count) {
			code := form.fixed | number<<form.shift
			codes = append(codes, code)
			for i := range 12 {
				bits := random.Uint64() & form.fields
				for range i % 4 {
					bits &= random.Uint64()
				}
				codes = append(codes, code|bits)
			}
		}
	}
	return slices.DeleteFunc(codes, reservedSDWA)
}

// reservedSDWA finds the selections that llvm-objdump crashes on.
func reservedSDWA(code uint64) bool {
	return code&0x800001ff == 0xf9 &&
		(code>>40&7 == 7 || code>>43&3 == 3 || code>>48&7 == 7 || code>>56&7 == 7)
}

// listing is llvm-objdump's opinion of an instruction.
type listing struct {
	name, operands string
	size           int
}

var (
	listingLine    = regexp.MustCompile(`<sample\d+>:\n\s*(\S+)(.*?)// \w+:((?: [0-9A-F]{8})*)(.*)`)
	encodingSuffix = regexp.MustCompile(`_(e32|e64|sdwa|dpp)$`)
)

func disassemble(t *testing.T, target isa.Target, codes []uint64) (listings []listing) {
	var text strings.Builder
	for i, code := range codes {
		fmt.Fprintf(&text, "sample%d: .quad %#x\n.long 0\n", i, code)
	}
	source := filepath.Join(t.TempDir(), "samples.s")
	if err := os.WriteFile(source, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	cpu := "--mcpu=" + target.String()
	object := vgputest.Build(t, "samples.o", "llvm-mc-19", "--triple=amdgcn-amd-amdhsa", cpu,
		"--filetype=obj", source)
	output := vgputest.Output(t, exec.Command("llvm-objdump-19", "-dz", cpu, object))
	for _, m := range listingLine.FindAllStringSubmatch(output, -1) {
		l := listing{encodingSuffix.ReplaceAllString(m[1], ""), strings.TrimSpace(m[2]),
			len(m[3]) / 9 * 4}
		if m[1] == ".long" || strings.Contains(m[2], "/*") || strings.Contains(m[4], ";") {
			l = listing{} // LLVM found it invalid
		}
		listings = append(listings, l)
	}
	if len(listings) != len(codes) {
		t.Fatalf("llvm-objdump listed %d of %d samples", len(listings), len(codes))
	}
	return listings
}

func TestDecodeAgreesWithLLVM(t *testing.T) {
	codes := samples()
	for target := range isa.NumTargets {
		t.Run(target.String(), func(t *testing.T) {
			t.Parallel()
			agreed, failures := map[string]int{}, map[string]string{}
			for i, want := range disassemble(t, target, codes) {
				in, err := isa.Decode(target, codes[i])
				switch {
				case want.name == "":
				case err != nil && strings.HasPrefix(err.Error(), want.name+": "):
					// We are stricter about reserved and misaligned operands.
				case err != nil:
					failures[want.name] = fmt.Sprintf("%016x %v: %v", codes[i], want, err)
				case slices.ContainsFunc(in.Src[:], floatConstantAsShort):
				case (in.DPP != nil || in.SDWA != nil) && !in.Src[0].Present():
					// LLVM mostly ignores these on an instruction without sources.
				case differences(in, want) != "":
					failures[want.name] = fmt.Sprintf("%016x %v: %s", codes[i], want,
						differences(in, want))
				default:
					agreed[in.Name]++
				}
			}
			for _, failure := range failures {
				t.Error(failure)
			}
			for _, op := range isa.Opcodes(target) {
				if agreed[op.Name] == 0 {
					t.Errorf("no sample of %s was confirmed", op.Name)
				}
			}
		})
	}
}

// floatConstantAsShort finds the one operand that LLVM's disassembler reads as a
// half, while its compiler and we take the low bits of the single.
func floatConstantAsShort(o isa.Operand) bool {
	return o.Class == isa.Bits && o.Width == 16 && o.Code >= 240 && o.Code <= 248
}

func differences(in *isa.Inst, want listing) string {
	if in.Name != want.name || in.Size != want.size {
		return fmt.Sprintf("decoded %s of %d bytes", in.Name, in.Size)
	}
	if got := operandTexts(in); !slices.Equal(got, listedOperands(in, want.operands)) {
		return fmt.Sprintf("decoded the operands %q", got)
	}
	words := strings.Fields(want.operands)
	for key, text := range modifierTexts(in) {
		i := slices.IndexFunc(words, func(w string) bool {
			return w == key || strings.HasPrefix(w, key+":")
		})
		if i >= 0 && !strings.HasPrefix(text.value, strings.TrimSuffix(words[i], "]")) ||
			i < 0 && text.required {
			return "decoded the modifier " + text.value
		}
	}
	return ""
}
