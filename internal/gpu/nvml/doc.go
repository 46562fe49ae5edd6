// Package nvml adds what NVIDIA's management library knows to the description of a GPU. What it
// does not answer is left out.
package nvml
