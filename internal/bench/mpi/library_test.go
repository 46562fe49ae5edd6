package mpi

import "testing"

func TestNamesAndVersions(t *testing.T) {
	for text, want := range map[string][2]string{
		"Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4":        {"Open MPI", "4.1.4"},
		"MPICH Version:\t4.0.2\nMPICH Release date:\tThu Apr  7":        {"MPICH", "4.0.2"},
		"MVAPICH2 Version      :\t2.3.7\n":                              {"MVAPICH2", "2.3.7"},
		"Intel(R) MPI Library 2021.10 for Linux* OS\n":                  {"Intel(R) MPI Library", "2021.10"},
		"MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a)": {"CRAY MPICH", "8.1.25.17"},
		"home made": {"MPI", "home made"},
	} {
		if name, version := nameAndVersion(text); [2]string{name, version} != want {
			t.Errorf("%q gives %q and %q, want %q", text, name, version, want)
		}
	}
}
