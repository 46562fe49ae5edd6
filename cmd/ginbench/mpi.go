package main

import (
	"errors"

	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/transport"
)

var errNoMPI = errors.New("transport mpi: not part of this version of ginbench")

func openMPIVenue(*launch.Job, *report) (*venue, error) { return nil, errNoMPI }

func measureMPIPingPong(*launch.Job, request, *transport.Domain, *report) error { return errNoMPI }

func probeMPI() (string, error) { return "", errNoMPI }
