package sensors

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wavetap/arrowout"
)

// file returns gpu_metrics of a version of format 1. Each triple is an offset, a size and a value; the rest is all ones.
func file(version byte, size int, triples ...int) []byte {
	b := []byte(strings.Repeat("\xff", size))
	copy(b, []byte{byte(size), byte(size >> 8), 1, version})
	for ; len(triples) > 0; triples = triples[3:] {
		copy(b[triples[0]:][:triples[1]], binary.LittleEndian.AppendUint64(nil, uint64(triples[2])))
	}
	return b
}

// readings returns the row of the last of some files, which are read a second apart.
func readings(t *testing.T, others map[string]string, files ...[]byte) (row arrowout.Sensor, lack string) {
	g := &GPU{directory: t.TempDir()}
	write := func(name string, content []byte) {
		path := filepath.Join(g.directory, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, content, 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	for name, text := range others {
		write(name, []byte(text))
	}
	for i, content := range files {
		write("gpu_metrics", content)
		row, lack = g.Read(int64(i+1) * 1e9)
	}
	return row, lack
}

var some = arrowout.Some[float64]

func TestAGraphicsCard(t *testing.T) {
	at := func(watts int) []byte {
		return file(3, 120, 4, 2, 36, 6, 2, 49, 16, 2, 64, 22, 2, watts, 24, 8, 7, 54, 2, 2165, 58, 2, 1000, 68, 4, 4, 112, 8, 1<<36)
	}
	got, lack := readings(t, map[string]string{"mem_info_vram_used": "4096\n"}, at(30), at(50))
	want := arrowout.Sensor{
		Time: 2e9, Period: 1e9, Power: some(50), Energy: some(40), Clock: some(2165), MemoryClock: some(1000), EdgeTemperature: some(36),
		Temperature: some(49), Busy: some(0.64), MemoryUsed: arrowout.Some[int64](4096), Throttled: some(1), Cause: arrowout.Some("TEMPERATURE"),
	}
	if got != want || lack != "" {
		t.Errorf("got %+v (%s)", got, lack)
	}
}

func TestResidenciesAndEnergyInEitherLayout(t *testing.T) {
	fixed := func(joules, all, limited int) []byte {
		return file(8, 3872, 4, 2, 80, 10, 2, 700, 24, 8, joules<<16, 40, 4, all, 48, 4, limited, 52, 4, 0, 296, 2, 1400, 298, 2, 1600)
	}
	selfDescribed := func(joules, all, limited int) []byte {
		b := []byte{0, 0, 1, 9, 8, 0, 0, 0}
		for _, a := range [][]int{{0, 2, 80}, {41, 4, 1, 2, 3}, {3, 2, 700}, {7, 6, joules << 16}, {9, 4, all}, {11, 4, limited}, {12, 4, 0}, {33, 2, 1400, 1600, 0xffff}} {
			b = binary.LittleEndian.AppendUint64(b, uint64(3<<24|a[1]<<20|a[0]<<10|(len(a)-2)))
			for _, value := range a[2:] {
				b = append(b, binary.LittleEndian.AppendUint64(nil, uint64(value))[:1<<(a[1]/2)]...)
			}
		}
		return b
	}
	want := arrowout.Sensor{
		Time: 2e9, Period: 1e9, Power: some(700), Energy: some(650), Clock: some(1500), Temperature: some(80),
		Throttled: some(0.25), Cause: arrowout.Some("POWER"),
	}
	for _, at := range []func(int, int, int) []byte{fixed, selfDescribed} {
		if got, _ := readings(t, nil, at(1000, 1<<32-400, 50), at(1650, 600, 300)); got != want {
			t.Errorf("got %+v", got)
		}
		whole := at(1, 1, 1)
		for size := range min(len(whole), 400) {
			parse(whole[:size])
		}
	}
}

func TestWhatIsNotKnownIsNull(t *testing.T) {
	hwmon := map[string]string{"hwmon/hwmon3/power1_average": "18000000\n", "hwmon/hwmon3/temp1_input": "81750\n"}
	if got, lack := readings(t, hwmon, file(77, 120, 22, 2, 30)); got != (arrowout.Sensor{Time: 1e9}) || !strings.Contains(lack, "version 1.77") {
		t.Errorf("an unknown version gave %+v (%s)", got, lack)
	}
	if got, lack := readings(t, nil, file(3, 120, 22, 2, 0, 24, 8, 0)); got.Power.Valid || !strings.Contains(lack, "second die") {
		t.Errorf("a second die gave %+v (%s)", got, lack)
	}
	if got, lack := readings(t, hwmon, []byte{128, 0, 2, 2}); got.Power != some(18) || got.EdgeTemperature != some(81.75) || lack != "" {
		t.Errorf("an APU gave %+v (%s)", got, lack)
	}
}
