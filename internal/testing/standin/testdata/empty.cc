// Shows whether a sanitizer works here, whatever the state of the kernels.
int main() {}
