package e2e_test

import (
	"maps"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

const gpuMoE = " ginbench moe --tokens 3 --hidden 128 --topk 3 --experts 9 "

func TestMoETakesTheGPUsIfThereAreAny(t *testing.T) {
	p, rows := gpuRows(t, withGPUs(t, 2)+gpuMoE, "cuda", "gpu_to_gpu")
	wanted := map[string]bool{"signal": true, "credit": false, "queue_depth": false, "aggregate": false}
	if len(rows) != 3 || len(rows[0].RankWaitingUS) != 2 || !maps.Equal(rows[0].TookEffect, wanted) || rows[0].Options.LocalMemory != "device" {
		p.fatalf("want three rows in device memory, with each rank's waiting, of which only the signals took effect")
	}
	gpuRows(t, withGPUs(t, 2)+gpuMoE+"--engine queue", "shm", "")
	start(t, withGPUs(t, 0)+gpuMoE+"--gpu").exits(1).says("^ginbench: .*no GPU")
}

func TestMoEOnEveryGPUPath(t *testing.T) {
	needs.Time(t)
	const blocks, weak = "STAND_IN_BLOCKS=2", " --gin_strong_signal=false"
	gpuRows(t, withGPUs(t, 3)+blocks+gpuMoE+"--np 3 --guard -d f8e4m3 --tokens 1,4"+weak, "cuda", "gpu_to_gpu")
	gpuRows(t, withGPUs(t, 1)+"STAND_IN_BLOCKS=6"+gpuMoE+"--np 3 --guard --skew 2", "cuda", "one_gpu")
	gpuRows(t, withGPUs(t, 1)+gpuMoE+"--np 1", "cuda", "gpu_to_gpu")
	if p, rows := gpuRows(t, withGPUs(t, 2)+"STAND_IN_FAULT=pcie"+gpuMoE+weak, "cuda", "gpu_to_gpu"); rows[0].TookEffect["signal"] {
		p.fatalf("without atomics no put has a signal")
	}

	p, rows := gpuRows(t, withGIN(t, 2)+blocks+gpuMoE+"--transport nccl --variants all --gin_tx_depth 4 --guard", "nccl", "gpu_to_gpu")
	p.says(`stand-in: [1-9]\d* strong signals`)
	if len(rows) != 24 || rows[0].Provider != "proxy" || !rows[0].TookEffect["signal"] || rows[0].TookEffect["credit"] {
		p.fatalf("want every variant, with the effects of NCCL's proxy")
	}
	for _, signal := range []string{"", weak} {
		gpuRows(t, withGIN(t, 4)+"STAND_IN_LSA=2"+gpuMoE+"--transport nccl --np 4 -d f8e4m3"+signal, "nccl", "gpu_to_gpu")
	}
	efa := withGIN(t, 2) + "STAND_IN_FAULT=weak" + gpuMoE + "--transport nccl"
	start(t, efa).exits(1).says("no strong signals here; add --gin_strong_signal=false")
	p, _ = gpuRows(t, efa+weak, "nccl", "gpu_to_gpu")
	p.says("stand-in: 0 strong signals")
	p, _ = gpuRows(t, withGIN(t, 2)+"STAND_IN_FAULT=no-ipc"+gpuMoE, "nccl", "gpu_to_gpu")
	p.says("note: skipped cuda: .*peer access")
}

// A spin lasts at least its time, however busy the machine is.
func TestASlowRankOnTheGPUIsOnTheClockOfDispatch(t *testing.T) {
	needs.Time(t)
	p, rows := gpuRows(t, withGPUs(t, 2)+gpuMoE+"--slow_rank 1 --slow_us 50000", "cuda", "gpu_to_gpu")
	for _, row := range rows {
		if row.Op != "combine" && *row.TimeUS.Mean < 49000 {
			p.fatalf("want the delay in %s", row.Op)
		}
	}
}

func TestFaultsOfMoEOnTheGPU(t *testing.T) {
	needs.Time(t)
	const command = " STAND_IN_BLOCKS=4" + gpuMoE + "-n 2 -w 0 "
	for flags, machine := range map[string]string{"--transport cuda": withGPUs(t, 2), "": withGPUs(t, 1), "--transport nccl": withGIN(t, 2)} {
		start(t, machine+"STAND_IN_FAULT=corrupt"+command+flags).exits(1).
			says("^ginbench: .*wrong data on rank 0 .*the sum of token 0 in iteration 0: 1 of 128 elements differ; element 1 ")
		start(t, machine+"STAND_IN_FAULT=mute"+command+"-T 1 "+flags).exits(1).
			says(`on the GPU, as rank 0: no progress for \w+ waiting for the count of the dispatch of rank 1: expected 1, saw 0`)
		start(t, machine+"ginbench moe --tokens 8192 "+flags).exits(1).
			says(`the buffers of 8192 tokens take \d+ MiB .*not enough GPU memory: \d+ bytes needed, \d+ bytes free; lower --tokens`)
	}
	start(t, withGPUs(t, 2)+"STAND_IN_FAULT=late"+command).exits(1).says("wrong signals from the dispatch of rank 1: the signal of its arrivals is 1, expected 0")
	start(t, withGPUs(t, 1)+"STAND_IN_FAULT=overcount"+command).exits(1).says("wrong data: rank 1 signalled 99 tokens, and has at most 3")
	start(t, withGPUs(t, 2)+"STAND_IN_FAULT=stray"+command+"--guard").exits(1).says("a stray write on the GPU of rank 0, beside the buffers of moe")
	start(t, withGIN(t, 2)+"STAND_IN_FAULT=background"+command+"--transport nccl").exits(1).says("GIN failed in the background")
	start(t, gpuMoE+"--transport cuda --engine queue").exits(2).says("does not apply to moe on a GPU")
	start(t, gpuMoE+"--transport shm --gpu").exits(2).says("only on --transport cuda or nccl")
}
