/* Puts a test program on the device that its command line names. */
#ifndef SUPPORT_DEVICE_H
#define SUPPORT_DEVICE_H

/* Reads `[--device cpu|opencl]` and makes that back end the default. Returns EXIT_SUCCESS, or says
 * why not and returns the status to exit with. A missing device is a skip, unless CI=true. */
int choose_device(int argc, char **argv);

#endif
