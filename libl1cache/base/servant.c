#include "base/servant.h"

l1_status servant_start(struct servant *servant, const struct thread_hook *hook, const char *name,
                        void *(*run)(void *), void *argument)
{
    mutex_init(&servant->lock);
    condition_init(&servant->changed);
    atomic_init(&servant->stopping, false);
    l1_status status = thread_start(hook, &servant->thread, name, run, argument);
    if (status != L1_OK)
        servant_destroy(servant);
    return status;
}

void servant_stop(struct servant *servant)
{
    pthread_mutex_lock(&servant->lock);
    servant->stopping = true;
    pthread_cond_signal(&servant->changed);
    pthread_mutex_unlock(&servant->lock);
    pthread_join(servant->thread, NULL);
}

void servant_destroy(struct servant *servant)
{
    pthread_cond_destroy(&servant->changed);
    pthread_mutex_destroy(&servant->lock);
}
