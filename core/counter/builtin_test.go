package counter

import "testing"

func TestBuiltinResolves(t *testing.T) {
	properties := map[string]uint64{}
	for _, name := range constants {
		properties[name] = 4
	}
	for _, family := range families {
		for _, name := range Builtin().Names(family.targets[0]) {
			if _, err := Builtin().Resolve(name, family.targets[0], properties); err != nil {
				t.Error(err)
			}
		}
	}
}
