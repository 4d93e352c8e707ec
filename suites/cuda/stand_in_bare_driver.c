/* A stand-in for an initialised driver, for a build that has no headers to compile one from. */
int cuDeviceGetCount(int *count);

int cuDeviceGetCount(int *count) {
    *count = 1;
    return 0;
}
