/*
 * Keeping the address that an object's URL redirects to, which is mostly signed and expires.
 *
 * While an object that is known to redirect has no address, one request, the resolver, follows the
 * redirects and the others wait. It shares the address once that has worked. An address that is
 * refused is dropped, and the next request finds another.
 *
 * All calls but hr_address_share() need the remote's lock.
 */
#ifndef HR_IO_REMOTE_ADDRESS_H
#define HR_IO_REMOTE_ADDRESS_H

#include "io/remote/request.h"

/* Before a try, once the keys are prepared: give the request a location if one is kept. False if it
 * must wait for one. */
bool hr_address_take(struct hr_request *request);

/* The try's headers show success. It takes the lock if there is something to share. */
void hr_address_share(struct hr_request *request);

/* Keep url as the object's address, though it has not been tried. */
void hr_address_keep(struct hr_request *request, const char *url);

/* The request's location does not work. False if it has had its share of new ones. */
bool hr_address_drop(struct hr_request *request);

/* The request is over, so another may resolve. */
void hr_address_give_way(struct hr_request *request);

#endif
