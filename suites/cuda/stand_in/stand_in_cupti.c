/* The stand-in CUPTI: one subscriber, which hears only what it has enabled. */
#include "stand_in.h"

struct CUpti_Subscriber_st {
    _Atomic CUpti_CallbackFunc callback;
    void *_Atomic argument;
    _Atomic bool hears_driver, hears_resource[CUPTI_CBID_RESOURCE_SIZE];
};

static struct CUpti_Subscriber_st only;

static void deliver(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    bool is_enabled = domain == CUPTI_CB_DOMAIN_DRIVER_API
                          ? only.hears_driver && id != stand_in.unreported_call
                          : only.hears_resource[id];
    if (is_enabled && !stand_in.is_silent) {
        only.callback(only.argument, domain, id, data);
    }
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata) {
    if (stand_in.subscribe_error) {
        return stand_in.subscribe_error;
    }
    if (stand_in.is_subscribed) {
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    only.callback = callback;
    only.argument = userdata;
    *subscriber = &only;
    stand_in.is_subscribed = true;
    stand_in.listener = deliver;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
    stand_in.listener = NULL;
    subscriber->hears_driver = false;
    for (size_t id = 0; id < CUPTI_CBID_RESOURCE_SIZE; id++) {
        subscriber->hears_resource[id] = false;
    }
    stand_in.is_subscribed = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain) {
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API) {
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
    subscriber->hears_driver = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid) {
    if (domain != CUPTI_CB_DOMAIN_RESOURCE || cbid >= CUPTI_CBID_RESOURCE_SIZE) {
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
    subscriber->hears_resource[cbid] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId) {
    *deviceId = (uint32_t)(context ? context->device : stand_in_device());
    return CUPTI_SUCCESS;
}
